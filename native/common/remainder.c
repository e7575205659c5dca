#include "remainder.h"

#include <errno.h>
#include <sys/socket.h>

#include "tracee.h"

#define MOST_BYTES 0x7ffff000u /* that the kernel moves in one call */
#define MOST_PIECES 1024u
#define PIECES_AT_ONCE 32u

/* The words of a struct msghdr, and the one that a struct mmsghdr adds. */
enum { PIECES = 2, PIECE_COUNT, CONTROL, MESSAGE_WORDS = 7, MOVED = MESSAGE_WORDS, ENTRY_WORDS };
enum { ZERO_COPY = 0x4000000, FAST_OPEN = 0x20000000, WAIT_FOR_ONE = 0x10000 };

struct plan {
    struct remainder *rest;
    struct call call; /* taken out of socketcall, if it came by that */
    enum call_name name;
    uintptr_t done;
    struct open_file file;
};

/* Bytes in a row, or a list of such pieces. */
struct span {
    uintptr_t address, size;
};

/* Puts words into the job, and returns their address. */
static uintptr_t keep(struct plan *plan, const uintptr_t *words, size_t count) {
    struct remainder *rest = plan->rest;
    rest->first_word -= count;
    for (size_t i = 0; i < count; i++)
        rest->job[rest->first_word + i] = words[i];
    return rest->address + rest->first_word * call_word_bytes(&plan->call);
}

static struct call as_made(struct plan *plan, struct call call) {
    if (call.abi == ABI_SOCKETCALL) {
        call.arguments[1] = keep(plan, call.arguments, CALL_ARGUMENTS);
        call.arguments[0] = call.number;
        call.number = call_number(call.abi = ABI_I386, CALL_SOCKETCALL);
    }
    return call;
}

static enum rest begin_with(struct plan *plan, struct call call) {
    plan->rest->first = as_made(plan, call);
    return REST_PLANNED;
}

static void go_on_with(struct plan *plan, long wanted, struct call call) {
    uintptr_t *job = plan->rest->job;
    call = as_made(plan, call);
    job[JOB_WANTED] = wanted;
    job[JOB_NEXT] = call.number;
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        job[JOB_NEXT + 1 + i] = call.arguments[i];
}

static struct open_file file_of(struct plan *plan, int argument) {
    return plan->file = tracee_file(plan->call.tid, plan->call.arguments[argument]);
}

static bool is_writing(enum call_name name) {
    return (name >= CALL_WRITE && name <= CALL_PWRITEV2) ||
           (name >= CALL_SEND && name <= CALL_SENDMMSG);
}

static bool takes_message(enum call_name name) {
    return name == CALL_RECVMSG || name == CALL_SENDMSG;
}

static bool takes_pieces(enum call_name name) {
    return (name >= CALL_READV && name <= CALL_PREADV2) ||
           (name >= CALL_WRITEV && name <= CALL_PWRITEV2) || takes_message(name);
}

/* Finds what is left of the piece in which `done` bytes end, and the list of those after it.
 * Returns the size of all the pieces, or 0. */
static uint64_t split(const struct call *call, struct span list, uintptr_t done, struct span *piece,
                      struct span *after) {
    uintptr_t words[2 * PIECES_AT_ONCE], step = 2 * call_word_bytes(call);
    uint64_t size = 0;
    for (uintptr_t i = 0; i < MIN(list.size, MOST_PIECES); i++) {
        uintptr_t *entry = words + 2 * (i % PIECES_AT_ONCE);
        if (entry == words && !call_read_words(call, list.address + i * step, words,
                                               2 * MIN(list.size - i, PIECES_AT_ONCE)))
            return 0;
        if (size <= done && done - size < entry[1]) {
            *piece = (struct span){entry[0] + (done - size), entry[1] - (done - size)};
            *after = (struct span){list.address + (i + 1) * step, list.size - i - 1};
        }
        size += entry[1];
    }
    return size;
}

/* The same call on other bytes. An address, or control data, goes only with the first of them. */
static struct call aimed_at(struct plan *plan, struct span span) {
    struct call call = plan->call;
    uintptr_t *arguments = call.arguments;
    if (takes_message(plan->name)) {
        uintptr_t message[MESSAGE_WORDS] = {[PIECES] = span.address, [PIECE_COUNT] = span.size};
        arguments[1] = keep(plan, message, MESSAGE_WORDS);
        return call;
    }
    arguments[1] = span.address;
    arguments[2] = span.size;
    if (plan->name == CALL_SENDTO || plan->name == CALL_RECVFROM)
        arguments[4] = arguments[5] = 0;
    return call;
}

/* A send that has moved bytes raises no SIGPIPE, and leaves a reset for the next call to find. The
 * remainder would take that away, so it passes it on. */
static void spare_the_sender(struct plan *plan) {
    struct call call = plan->call;
    enum call_name name = plan->name;
    if (name < CALL_SEND) {
        name = takes_pieces(name) ? CALL_SENDMSG : CALL_SENDTO;
        call.abi = call.abi == ABI_I386 ? ABI_SOCKETCALL : call.abi;
        call.number = call_number(call.abi, name);
        call.arguments[takes_message(name) ? 2 : 3] = 0;
    }
    uintptr_t *flags = &call.arguments[takes_message(name) ? 2 : 3];
    *flags = (*flags & ~(ZERO_COPY | FAST_OPEN)) | MSG_NOSIGNAL;
    plan->rest->job[JOB_PASSED] = -ECONNRESET;
    size_t first_word = plan->rest->first_word;
    struct call made = as_made(plan, call);
    plan->rest->first_word = first_word;
    if (name == plan->name || tracee_may_call(&made)) {
        plan->call = call;
        plan->name = name;
    }
}

/* How many of `size` bytes the call would have waited for. */
static uint64_t awaited(struct plan *plan, uint64_t size) {
    enum { NO_WAITING = 8 }; /* RWF_NOWAIT */
    enum call_name name = plan->name;
    const uintptr_t *arguments = plan->call.arguments;
    uintptr_t flags = name < CALL_RECV ? 0 : arguments[takes_message(name) ? 2 : 3];
    bool has_offset = name == CALL_PWRITE || name == CALL_PWRITEV || name == CALL_PWRITEV2;
    if (flags & MSG_DONTWAIT || (!is_writing(name) && flags & (MSG_OOB | MSG_ERRQUEUE)) ||
        ((name == CALL_PREADV2 || name == CALL_PWRITEV2) && arguments[5] & NO_WAITING))
        return 0;
    struct open_file file = file_of(plan, 0);
    if (file.kind == FILE_ENDLESS)
        return size;
    if (!file.blocks || file.kind == FILE_OTHER || file.kind == FILE_MESSAGES)
        return 0;
    if (is_writing(name))
        return file.kind == FILE_DEVICE && has_offset ? 0 : size;
    return flags & MSG_WAITALL ? size : MIN(size, file.least);
}

static enum rest plan_transfer(struct plan *plan) {
    const uintptr_t *arguments = plan->call.arguments;
    uintptr_t message[MESSAGE_WORDS] = {0}, done = plan->done;
    struct span list = {arguments[1], arguments[2]}, after = {0, 0};
    struct span piece = {list.address + done, list.size - done};
    if (takes_message(plan->name)) {
        if (!call_read_words(&plan->call, arguments[1], message, MESSAGE_WORDS))
            return REST_NONE;
        list = (struct span){message[PIECES], message[PIECE_COUNT]};
    }
    uint64_t size =
        takes_pieces(plan->name) ? split(&plan->call, list, done, &piece, &after) : list.size;
    uint64_t wanted = done < size ? awaited(plan, MIN(size, MOST_BYTES)) : 0;
    if (done >= wanted)
        return REST_NONE;
    /* The kernel has written over the size of the room for control data, which may be descriptors.
     */
    bool is_receiving = plan->name >= CALL_RECV && !is_writing(plan->name);
    if (is_receiving &&
        (plan->file.kind != FILE_STREAM || (message[CONTROL] && !plan->file.is_network)))
        return REST_IMPOSSIBLE;
    if (is_receiving && arguments[takes_message(plan->name) ? 2 : 3] & MSG_PEEK)
        return REST_ALL;
    if (is_writing(plan->name) && file_is_socket(plan->file))
        spare_the_sender(plan);

    piece.size = MIN(piece.size, wanted - done);
    if (wanted == size && done + piece.size < size)
        go_on_with(plan, piece.size, aimed_at(plan, after));
    if (takes_pieces(plan->name))
        piece = (struct span){keep(plan, (uintptr_t[]){piece.address, piece.size}, 2), 1};
    return begin_with(plan, aimed_at(plan, piece));
}

/* For a call whose only change is that it asks for less. */
static enum rest plan_count(struct plan *plan, int argument) {
    uintptr_t *count = &plan->call.arguments[argument];
    if (plan->done >= MIN(*count, MOST_BYTES))
        return REST_NONE;
    *count = MIN(*count, MOST_BYTES) - plan->done;
    return begin_with(plan, plan->call);
}

/* Into a pipe, the kernel moves what fits and does not wait for more. */
static bool takes_all(struct open_file file) {
    return file.kind == FILE_OTHER || (file.kind != FILE_PIPE && file.blocks);
}

static bool is_sent_whole(const struct call *call, uintptr_t address) {
    uintptr_t entry[ENTRY_WORDS];
    struct span unused;
    return call_read_words(call, address, entry, ENTRY_WORDS) &&
           split(call, (struct span){entry[PIECES], entry[PIECE_COUNT]}, 0, &unused, &unused) <=
               (uint32_t)entry[MOVED];
}

/* A timespec has two words, or four where a 32-bit machine has 64-bit time. */
static size_t words_of_time(const struct call *call) {
    enum { FIRST_WITH_WIDE_TIME = 403 };
    return call_word_bytes(call) == 4 && call->number >= FIRST_WITH_WIDE_TIME ? 4 : 2;
}

/* recvmmsg writes back what is left of its timeout, and looks at that only after a message. */
static bool has_run_out(const struct call *call, uintptr_t timeout) {
    uintptr_t words[4] = {0};
    size_t count = words_of_time(call);
    return timeout &&
           (!call_read_words(call, timeout, words, count) || !(words[0] | words[count / 2]));
}

static enum rest plan_messages(struct plan *plan) {
    enum { RESTART = 512 }; /* ERESTARTSYS */
    uintptr_t *arguments = plan->call.arguments;
    size_t entry_bytes = ENTRY_WORDS * call_word_bytes(&plan->call);
    bool sends = plan->name == CALL_SENDMMSG;
    if (arguments[3] & (MSG_DONTWAIT | (sends ? 0 : WAIT_FOR_ONE)) || !file_of(plan, 0).blocks)
        return REST_NONE;
    if (!sends && has_run_out(&plan->call, arguments[4]))
        return REST_NONE;
    arguments[1] += plan->done * entry_bytes;
    if (sends && !is_sent_whole(&plan->call, arguments[1] - entry_bytes))
        return REST_IMPOSSIBLE;
    arguments[2] = sends ? MIN((uint32_t)arguments[2], MOST_PIECES) : (uint32_t)arguments[2];
    enum rest found = plan_count(plan, 2);
    /* A receive leaves its interruption on the socket, as an error for the next call. */
    if (found == REST_PLANNED && !sends)
        go_on_with(plan, -RESTART, plan->call);
    return found;
}

static enum rest plan_call(struct plan *plan) {
    enum { PIPE_DOES_NOT_BLOCK = 2, EVENT_BYTES = 32 };
    uintptr_t *arguments = plan->call.arguments, done = plan->done;
    switch (done ? plan->name : CALL_OTHER) {
    case CALL_GETRANDOM:
        arguments[0] += done;
        return plan_count(plan, 1);
    case CALL_SENDFILE:
        return done < arguments[3] && takes_all(file_of(plan, 0)) ? plan_count(plan, 3) : REST_NONE;
    case CALL_SPLICE: /* which, once begun, does not wait for its pipe to fill again */
        arguments[5] |= PIPE_DOES_NOT_BLOCK;
        return done < arguments[4] && takes_all(file_of(plan, 2)) ? plan_count(plan, 4) : REST_NONE;
    case CALL_COPY_FILE_RANGE:
        return plan_count(plan, 4);
    case CALL_IO_GETEVENTS:
        arguments[2] -= done;
        arguments[3] += done * EVENT_BYTES;
        return plan_count(plan, 1);
    case CALL_RECVMMSG:
    case CALL_SENDMMSG:
        return plan_messages(plan);
    default:
        return done && plan->name >= CALL_READ && plan->name <= CALL_SENDMSG ? plan_transfer(plan)
                                                                             : REST_NONE;
    }
}

static struct plan begin_plan(struct remainder *rest, const struct call *call) {
    rest->first_word = JOB_MARK;
    rest->job[JOB_WANTED] = rest->job[JOB_PASSED] = NO_RESULT;
    return (struct plan){rest, *call, call_name(call->abi, call->number), .done = call->result};
}

enum rest remainder_plan(struct remainder *rest, const struct call *call) {
    struct plan plan = begin_plan(rest, call);
    if (plan.name == CALL_SOCKETCALL) {
        plan.call.abi = ABI_SOCKETCALL;
        plan.name = call_name(ABI_SOCKETCALL, plan.call.number = call->arguments[0]);
        if (!call_read_words(call, call->arguments[1], plan.call.arguments, CALL_ARGUMENTS))
            return REST_NONE;
    }
    return plan_call(&plan);
}

static bool shorten_timespec(struct plan *plan, uintptr_t *address, uint64_t waited_ns) {
    enum { SECOND_NS = 1000000000 };
    size_t step = words_of_time(&plan->call) / 2;
    uintptr_t words[4] = {0};
    if (!*address || !call_read_words(&plan->call, *address, words, 2 * step) ||
        words[0] > INT32_MAX || (step == 2 && words[1]))
        return false;
    uint64_t left = words[0] * (uint64_t)SECOND_NS + words[step];
    left -= MIN(left, waited_ns);
    words[0] = left / SECOND_NS;
    words[step] = left % SECOND_NS;
    *address = keep(plan, words, 2 * step);
    return true;
}

bool remainder_plan_wait(struct remainder *rest, const struct call *call, uint64_t waited_ns) {
    enum { EPOLL_PWAIT2 = 441 };
    struct plan plan = begin_plan(rest, call);
    int argument = call_timeout_argument(call->abi, call->number);
    uintptr_t *timeout = &plan.call.arguments[argument];
    bool is_in_ms = plan.name == CALL_EPOLL_WAIT && call->number != EPOLL_PWAIT2;
    if (!argument || (is_in_ms ? (int)*timeout <= 0 : !shorten_timespec(&plan, timeout, waited_ns)))
        return false;
    if (is_in_ms)
        *timeout = (int)*timeout - MIN((uint32_t)*timeout, waited_ns / 1000000);
    begin_with(&plan, plan.call);
    return true;
}
