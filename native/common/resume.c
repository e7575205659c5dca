#include "resume.h"

#include <errno.h>

#include "calls.h"
#include "finisher.h"
#include "remainder.h"

static size_t job_bytes(const struct call *call) {
    return JOB_WORDS * call_word_bytes(call) + calls_bytes_above_job(call);
}

bool resume_unwrap(struct call *call) {
    uintptr_t job[JOB_WORDS];
    size_t width = call_word_bytes(call);
    if (!call_read_words(call, call->sp + JOB_MARK * width, job + JOB_MARK, JOB_WORDS - JOB_MARK) ||
        !finisher_has(call->pc, job[JOB_MARK]))
        return false;
    call->number = job[JOB_CALL];
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        call->arguments[i] = job[JOB_CALL + 1 + i];
    call->result = job[JOB_TOTAL];
    call->flags = job[JOB_FLAGS];
    call->pc = job[JOB_PC];
    call->sp += job_bytes(call);
    return true;
}

/* With `again`, the thread makes the call, which otherwise it has just left. */
static bool put(const struct call *call, struct user_regs_struct *registers, bool again) {
    calls_put(call, registers, again);
    return calls_set_registers(call->tid, registers);
}

/* The ARM kernels do not say whether a thread has left a call, or a handler that had broken that
 * call off. In the second case the first argument is gone, and the handler's frame is still there.
 * Nor do they let a signal that is due cancel a restart. */
static bool is_signals_doing(const struct call *call) {
    enum { WORDS = 128, DEEPEST_FRAME = 8192 };
    uintptr_t words[WORDS + 2], pc = call->pc & ~(uintptr_t)CODE_MODE_BIT;
    for (uintptr_t at = call->sp - sizeof words; call->sp - at < DEEPEST_FRAME;
         at -= WORDS * sizeof *words) {
        if (!tracee_read(call->tid, at, words, sizeof words))
            break;
        for (size_t i = 0; i < WORDS; i++) {
            uintptr_t first[2]; /* a word that marks a finisher's frame, then the first register */
            if (words[i] == call->sp && words[i + CALLS_SP_TO_PC] == pc &&
                tracee_read(call->tid, at + (i - REGISTER_SP - 1) * sizeof *words, first,
                            sizeof first) &&
                first[0] != JOB_MAGIC && (long)first[1] == call->result)
                return true;
        }
    }
    return tracee_has_handler_due(call->tid);
}

/* For those kernels again: these are the calls that fail with EINTR though no handler runs. */
static bool is_broken_by_stops(const struct call *call, enum call_name name) {
    if (call_may_be_on_socket(name))
        return file_is_socket(tracee_file(call->tid, call->arguments[0])) ||
               (name == CALL_SPLICE && file_is_socket(tracee_file(call->tid, call->arguments[2])));
    if (name == CALL_EPOLL_WAIT)
        return tracee_file(call->tid, call->arguments[0]).kind == FILE_EPOLL;
    return name == CALL_WAIT || name == CALL_IO_GETEVENTS || name == CALL_IO_URING_ENTER;
}

static bool may_restart(const struct call *call) {
    enum call_name name = call_name(call->abi, call->number);
    return name != CALL_CLOSE &&
           (CALLS_ARE_CERTAIN || (is_broken_by_stops(call, name) && !is_signals_doing(call)));
}

/* The stack may end just below sp, and a tracer's writes would not notice. A tracer's read makes
 * the main thread's stack grow. */
static bool has_room(const struct call *call, const struct user_regs_struct *registers,
                     uintptr_t job) {
    uintptr_t word;
    return !tracee_request(PTRACE_PEEKDATA, call->tid, job, (uintptr_t)&word) &&
           tracee_read(call->tid, job, &word, sizeof word) &&
           calls_stack_reaches(call, registers, job);
}

static bool start_finisher(const struct call *call, struct remainder *rest,
                           struct user_regs_struct *registers) {
    uintptr_t finisher = tracee_find_finisher(call), *job = rest->job;
    size_t first_word = ALIGN_DOWN(rest->first_word, 2);
    job[JOB_MARK] = finisher ^ JOB_MAGIC;
    job[JOB_TOTAL] = MAX(call->result, 0);
    job[JOB_CALL] = call->number;
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        job[JOB_CALL + 1 + i] = call->arguments[i];
    job[JOB_FLAGS] = call->flags;
    job[JOB_PC] = call->pc;
    /* It leaves a finisher that it is in before that one's job is written over. */
    if (!finisher || !has_room(call, registers, rest->address) || !put(call, registers, false) ||
        !call_write_words(call, rest->address + first_word * call_word_bytes(call),
                          job + first_word, JOB_WORDS - first_word) ||
        !calls_write_above_job(call, registers))
        return false;
    rest->first.pc = finisher + CALLS_INSTRUCTION_BYTES;
    rest->first.sp = rest->address;
    return put(&rest->first, registers, true);
}

/* `latest` is the program's own `call`, or what a finisher was making of it. */
static bool restart(struct call call, const struct call *latest, uint64_t waited_ns,
                    struct user_regs_struct *registers) {
    struct remainder rest = {.address = call.sp - job_bytes(&call)};
    struct user_regs_struct untouched = *registers;
    call.result = call.result ? call.result : -EINTR;
    if (waited_ns && remainder_plan_wait(&rest, latest, waited_ns) &&
        start_finisher(&call, &rest, registers))
        return true;
    return put(latest, &untouched, true);
}

/* A thread that has been killed meanwhile, as by another's exit, never sees how its call ended. */
static enum resumed cut_unless_killed(int tid) {
    struct user_regs_struct registers;
    return calls_get_registers(tid, &registers) ? RESUMED_CUT : RESUMED_AS_IT_WAS;
}

enum resumed resume_call(int tid, uint64_t waited_ns, struct call *call) {
    struct user_regs_struct registers;
    *call = (struct call){.tid = tid, .number = -1};
    if (!calls_get_registers(tid, &registers) || !calls_read(call, &registers)) {
        call->number = -1;
        return RESUMED_AS_IT_WAS;
    }
    struct call latest = *call;
    bool is_finishing = resume_unwrap(call);
    if (latest.result == -EINTR && may_restart(&latest) &&
        restart(*call, &latest, waited_ns, &registers))
        return RESUMED_AGAIN;
    if (latest.result < 0)
        return RESUMED_AS_IT_WAS;
    call->result += is_finishing ? latest.result : 0;

    struct remainder rest = {.address = call->sp - job_bytes(call)};
    enum rest found = remainder_plan(&rest, call);
    if (found == REST_NONE || (!CALLS_ARE_CERTAIN && is_signals_doing(&latest)))
        return RESUMED_AS_IT_WAS;
    bool goes_on = found == REST_ALL
                       ? put(call, &registers, true)
                       : found == REST_PLANNED && start_finisher(call, &rest, &registers);
    return goes_on ? RESUMED_AGAIN : cut_unless_killed(tid);
}
