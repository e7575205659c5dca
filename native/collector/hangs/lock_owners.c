/* A lock names its owner by the tid that the owner knew itself by when it took the lock. That may
 * be of another pid namespace or another process, or of a thread that is no more. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/maps.h"
#include "cpu/futexes.h"
#include "machine.h"
#include "owners.h"

/* How far above the stack pointer libc's frames of a wait may reach. */
#define LIBC_FRAMES_BYTES 512

static const char *const kinds[] = {
#define X(name, text) text,
    FUTEX_KINDS(X)
#undef X
};

/* Shared memory is the same in two processes if it is of the same file, even a nameless one. */
struct shared {
    char file[48]; /* its device and inode, or empty */
    bool is_anonymous;
};

/* The shared mapping at `address`, or with `like`, one of the same file. */
static struct shared shared_mapping(pid_t tid, uintptr_t address, const struct shared *like) {
    struct shared found = {"", false};
    struct maps maps = maps_open(tid);
    for (struct map_line line; !*found.file && maps_next(&maps, &line);) {
        if (line.access[3] != 's')
            continue;
        struct shared each = {.is_anonymous = !strcmp(line.path, "/dev/zero (deleted)")};
        snprintf(each.file, sizeof each.file, "%s %" PRIu64, line.device, line.inode);
        if (like ? !strcmp(like->file, each.file) : address >= line.start && address < line.end)
            found = each;
    }
    maps_close(&maps);
    return found;
}

static bool is_alive(pid_t pid, pid_t tid) {
    struct proc_stat stat;
    return procfs_stat(pid, tid, &stat) && stat.state != 'Z' && stat.state != 'X';
}

/* Our number for the live thread of `pid` that knows itself as `inner`, or 0. */
static pid_t thread_known_as(pid_t pid, pid_t inner) {
    EACH_WAITER(it) {
        if (it->inner_tid == inner && it->thread->process->pid == pid)
            return is_alive(pid, it->thread->tid) ? it->thread->tid : 0;
    }
    int depth = namespace_depth(pid); /* it may have been started since */
    if (!depth)
        return is_alive(pid, inner) ? inner : 0;
    pid_t found = 0;
    DIR *list = procfs_list(pid);
    for (pid_t tid; (tid = procfs_next(list));)
        if (namespace_id(tid, NS_PID, depth, tid) == inner && is_alive(pid, tid))
            found = tid;
    return found;
}

static void find_among_sharers(struct waiter *waiter, pid_t inner, const struct shared *memory) {
    bool is_ours = !namespace_depth(waiter->thread->tid);
    EACH_WAITER(it) {
        pid_t tid = it->thread->tid;
        if (it->inner_tid == inner && is_alive(tid, tid) && *shared_mapping(tid, 0, memory).file)
            waiter_add_owner(waiter, tid);
    }
    if (waiter->owner_count > 1) /* of different namespaces */
        waiter->owner_count = 0;
    else if (waiter->owner_count)
        return;
    else if (!is_ours || !is_alive(inner, inner)) /* a file may be shared with any namespace */
        waiter->fate = is_ours && memory->is_anonymous ? "ended" : "unseen";
    else if (*shared_mapping(inner, 0, memory).file)
        waiter_add_owner(waiter, inner);
}

static void find_in_process(struct waiter *waiter, pid_t inner, bool is_join) {
    pid_t pid = waiter->thread->process->pid, owner = thread_known_as(pid, inner);
    struct proc_stat stat;
    if (!owner && !is_join && procfs_stat(pid, 0, &stat)) {
        owner = stat.has_execed ? 0 : thread_known_as(stat.parent, inner);
        if (stat.has_execed || !procfs_shares_memory(pid, &stat))
            waiter->fate = stat.has_execed ? "ended" : owner ? "at-fork" : "ended-or-at-fork";
    }
    if (owner)
        waiter_add_owner(waiter, owner);
}

struct search {
    uintptr_t address;
    const struct object *below; /* the file of the last frame that begins below it */
    bool is_passed;
};

static void visit_frame(void *context, const struct code *code, uint64_t pc, uint64_t sp,
                        bool is_signal) {
    struct search *search = context;
    (void)pc, (void)is_signal;
    search->is_passed |= sp > search->address;
    if (!search->is_passed)
        search->below = code ? code->object : NULL;
}

static uint32_t no_binary(void *context) {
    (void)context;
    return 0;
}

/* The kernel refuses a mutex with priority inheritance if the wait would close a cycle, or if its
 * owner is gone. libc then sleeps for good on a zero in its own frame, which nobody else knows. */
static bool was_refused(const struct waiter *waiter) {
    const struct call *call = &waiter->call;
    if (waiter->is_timed || (uint32_t)call->arguments[2] ||
        waiter->address - call->sp >= LIBC_FRAMES_BYTES)
        return false;
    static struct stack stack;
    struct search search = {.address = waiter->address};
    struct snapshot snapshot = {call->tid, .known = 1u << REGISTER_SP, .is_still = true,
                                .is_other_abi = call_word_bytes(call) != sizeof(long)};
    for (int i = 0; i < CALL_ARGUMENTS; i++) {
        static const uint8_t registers[] = MACHINE_SYSCALL_ARGUMENTS;
        snapshot.registers.value[registers[i]] = call->arguments[i];
        snapshot.known |= 1u << registers[i];
    }
    snapshot.registers.value[REGISTER_SP] = call->sp;
    snapshot.registers.pc = call->pc;
    snapshot.registers.interrupted = true;
    stack.count = 0;
    walk_stack(&stack, &snapshot,
               &(struct code_map){&waiter->thread->process->space, no_binary, &search,
                                  .visit = visit_frame});
    const char *name = search.is_passed && search.below ? strrchr(search.below->path, '/') : NULL;
    return name && stack.ending == ENDING_ROOT &&
           (!strncmp(name, "/libc.so", 8) || !strncmp(name, "/ld-musl-", 9));
}

void find_futex_owner(struct waiter *waiter) {
    struct futex_wait wait, later;
    if (waiter->kind || !futex_examine(&waiter->call, &wait))
        return;
    waiter->address = wait.start;
    waiter->is_timed = wait.is_timed;
    waiter->kind =
        wait.kind == FUTEX_IS_OTHER && was_refused(waiter) ? "refused" : kinds[wait.kind];
    if (!wait.owner)
        return;
    bool is_join = wait.kind == FUTEX_IS_JOIN;
    struct shared memory = {"", false};
    if (wait.is_shared && !is_join)
        memory = shared_mapping(waiter->thread->tid, wait.start, NULL);
    if (*memory.file)
        find_among_sharers(waiter, wait.owner, &memory);
    else
        find_in_process(waiter, wait.owner, is_join);
    if (!waiter->fate)
        return;
    /* It may have let go and ended since the lock was read. */
    if (!futex_examine(&waiter->call, &later) || later.owner != wait.owner) {
        waiter->fate = NULL;
        waiter->owner_count = 0;
    } else if (!waiter->owner_count && !namespace_depth(waiter->thread->tid)) {
        waiter_add_owner(waiter, wait.owner);
    }
}
