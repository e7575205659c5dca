#include "hold.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/register_sets.h"
#include "cpu/escorts.h"
#include "cpu/stops.h"
#include "finisher.h"
#include "machine.h"
#include "ptrace/seize.h"
#include "resume.h"
#include "tracee.h"

/* For a thread that is in the kernel and will not be woken, while the others wait. */
#define STOP_PATIENCE_NS (200 * MILLISECOND_NS)
/* For one that only lacks a CPU. Let go of unstopped, it would find its call broken off. */
#define RUNNABLE_PATIENCE_NS (2 * SECOND_NS)
#define SAMPLER_PATIENCE_NS (5 * MILLISECOND_NS)
#define TRACER_STACK_BYTES (1u << 20)
/* A tracer that has only just let go looks like a denial, and for a moment like the parent. */
#define DENIALS_BELIEVED 8
/* While the main thread runs, it may start others without end. */
#define MOST_LISTINGS 4

static struct hold *current;

static bool has_left(pid_t pid, pid_t tid) {
    struct proc_stat stat;
    return !procfs_stat(pid, tid, &stat) || stat.is_exiting;
}

/* Yama refuses with the same error as everything else. */
static enum cause denial(void) {
    char scope[8];
    read_file("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    return atoi(scope) == 3 || (atoi(scope) && geteuid()) ? CAUSE_YAMA : CAUSE_PTRACE_DENIED;
}

enum cause hold_init(struct hold *hold, pid_t pid) {
    *hold = (struct hold){pid, pid, -1, .afresh = false};
    DIR *list = has_left(pid, pid) ? procfs_list(pid) : NULL;
    for (pid_t tid; (tid = procfs_next(list));)
        hold->live = hold->live == pid && !has_left(pid, tid) ? tid : hold->live;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", hold->live);
    if ((hold->memory = open(path, O_RDWR | O_CLOEXEC)) >= 0)
        return CAUSE_NONE;
    int error = errno;
    return has_left(pid, hold->live)           ? CAUSE_GONE
           : error == EACCES || error == EPERM ? denial()
                                               : CAUSE_DESCRIPTOR_LIMIT;
}

void hold_deinit(struct hold *hold) {
    if (hold->memory >= 0)
        close(hold->memory);
    free(hold->threads);
}

bool hold_read(const struct hold *hold, uint64_t address, void *bytes, size_t size) {
    return pread(hold->memory, bytes, size, address) == (ssize_t)size;
}

bool hold_write(const struct hold *hold, uint64_t address, const void *bytes, size_t size) {
    return pwrite(hold->memory, bytes, size, address) == (ssize_t)size;
}

static void reap_the_killed(void) {
    stops_reap_the_killed();
    for (size_t i = 0; i < current->count; i++)
        if (current->threads[i].state.is_traced)
            seized_peek(current->threads[i].state.tid, current->pid);
}

static enum cause refusal(struct hold *hold, pid_t tracer) {
    struct proc_stat stat;
    if (!tracer)
        return denial();
    if (seized_only_briefly_by(tracer) || !procfs_stat(tracer, 0, &stat))
        return TRY_AGAIN;
    snprintf(hold->detail, sizeof hold->detail, "%s (pid %d)", stat.name, tracer);
    return CAUSE_DEBUGGER;
}

static enum cause trace(struct hold *hold, struct held *thread) {
    pid_t tid = thread->state.tid, tracer = 0;
    int error;
    for (int denials = 0;
         (error = seize(tid, reap_the_killed)) == EPERM && !has_left(hold->pid, tid);) {
        pid_t earlier = tracer;
        tracer = procfs_status_number(tid, "TracerPid", 0);
        if ((tracer && tracer == earlier) || ++denials == DENIALS_BELIEVED)
            return refusal(hold, tracer);
    }
    thread->is_gone = error;
    thread->state.is_traced = !error;
    return error == EIO ? CAUSE_OLD_KERNEL : CAUSE_NONE; /* before Linux 3.4 */
}

static void list_the_new(struct hold *hold, struct id_map *known) {
    sleeps_begin();
    DIR *list = procfs_list(hold->pid);
    for (pid_t tid; (tid = procfs_next(list));) {
        if ((*id_map_slot(known, tid))++)
            continue;
        RESERVE(hold->threads, hold->capacity, hold->count + 1);
        hold->threads[hold->count++] = (struct held){
            .state.tid = tid,
            .sleep = sleep_of(hold->pid, tid),
            .is_gone = true,
            .state.is_addressed = tid == hold->pid || procfs_has_children(hold->pid, tid)};
    }
}

/* The main thread comes last. The kernel lets go of them in the opposite order. */
static enum cause trace_from(struct hold *hold, size_t first, bool is_addressed) {
    enum cause cause = CAUSE_NONE;
    reap_the_killed(); /* a wait for stops may have taken their signal */
    seize_silently(true);
    for (size_t i = hold->count; !cause && i-- > first;)
        if (hold->threads[i].state.is_addressed == is_addressed)
            cause = trace(hold, &hold->threads[i]);
    seize_silently(false);
    return cause;
}

bool hold_resume_call(struct hold *hold, pid_t tid, uint64_t waited_ns) {
    struct user_regs_struct registers;
    struct call call;
    enum resumed resumed = resume_call(tid, waited_ns, &call);
    enum call_name name = call_name(call.abi, call.number);
    /* A socket's call fails with EINTR only if it has a timeout. */
    hold->fresh_timeouts += resumed == RESUMED_AGAIN && call.result == -EINTR &&
                            call_may_be_on_socket(name) &&
                            file_is_socket(tracee_file(tid, call.arguments[0]));
    hold->cut_calls += resumed == RESUMED_CUT;
    if (hold->afresh &&
        registers_get(tid, NT_PRSTATUS, &registers, sizeof registers) == sizeof registers &&
        calling_restart_afresh(&registers))
        return registers_set(tid, NT_PRSTATUS, &registers, sizeof registers);
    return resumed == RESUMED_AGAIN;
}

static void take_stop(struct hold *hold, struct held *thread, int stop) {
    struct stopped_thread *state = &thread->state;
    state->stopped = true;
    state->signal = stop >> 8 ? 0 : stop;
    struct user_regs_struct *registers = &state->registers;
    bool restarts = seized_stop_is_our_doing(state->tid, stop) &&
                    hold_resume_call(hold, state->tid, sleep_length(state->tid, thread->sleep));
    if (registers_get(state->tid, NT_PRSTATUS, registers, sizeof *registers) != sizeof *registers) {
        memset(registers, 0, sizeof *registers); /* killed, or of another ABI */
        return;
    }
    calling_read_roots(state);
    /* It may not have run since the last hold restarted its call. */
    struct stopped_call call = calling_stopped_in(state->tid, registers);
    thread->is_waiter =
        restarts || (call.was_waiting && call.number != SYS_futex && !thread->state.is_addressed);
}

/* A main thread that exits is reported only once all the others have. */
static bool has_settled(struct hold *hold, struct held *thread, bool is_slow) {
    pid_t tid = thread->state.tid;
    if (thread->state.stopped || thread->is_gone || !thread->is_asked)
        return true;
    siginfo_t info = seized_peek(tid, hold->pid);
    if (info.si_pid && info.si_code == CLD_TRAPPED)
        take_stop(hold, thread, info.si_status);
    else
        thread->is_gone = info.si_pid || (is_slow && has_left(hold->pid, tid));
    return thread->state.stopped || thread->is_gone;
}

static bool is_runnable(const struct hold *hold, const struct held *thread) {
    struct proc_stat stat;
    return procfs_stat(hold->pid, thread->state.tid, &stat) && strchr("Rt", stat.state);
}

static enum cause await_stops(struct hold *hold) {
    uint64_t began = now_ns();
    size_t settled = 0;
    for (bool is_slow = false;; is_slow = !seized_wait(MILLISECOND_NS / 2)) {
        /* An exec goes on only once we have reaped all of its other threads. */
        for (size_t i = settled + 1; is_slow && i < hold->count; i++)
            has_settled(hold, &hold->threads[i], true);
        while (settled < hold->count && has_settled(hold, &hold->threads[settled], is_slow))
            settled++;
        if (settled == hold->count)
            return CAUSE_NONE;
        uint64_t waited = now_ns() - began;
        if (waited > RUNNABLE_PATIENCE_NS ||
            (waited > STOP_PATIENCE_NS && !is_runnable(hold, &hold->threads[settled])))
            return CAUSE_UNRESPONSIVE;
    }
}

static bool ask_to_stop(struct held *thread) {
    if (thread->is_gone || thread->is_asked || thread->state.stopped)
        return false;
    ptrace(PTRACE_INTERRUPT, thread->state.tid, 0, 0);
    return thread->is_asked = true;
}

/* Until it stops, a thread takes its own signals, and they wake no other. */
static enum cause stop_the_traced(struct hold *hold, bool addressed_too) {
    bool has_asked = false;
    hold->since = hold->since ? hold->since : now_ns();
    for (int is_addressed = 0; is_addressed <= addressed_too; is_addressed++)
        for (size_t i = 0; i < hold->count; i++)
            if (hold->threads[i].state.is_addressed == is_addressed)
                has_asked |= ask_to_stop(&hold->threads[i]);
    return has_asked ? await_stops(hold) : CAUSE_NONE;
}

/* A listing may pass over threads while others exit, so the kernel's count has the last word. */
static bool has_all(const struct hold *hold) {
    struct proc_stat stat;
    long stopped = 0;
    for (size_t i = 0; i < hold->count; i++)
        stopped += hold->threads[i].state.stopped;
    return !procfs_stat(hold->pid, hold->pid, &stat) || stat.threads <= stopped + stat.is_exiting;
}

/* Its stat counts the page faults of the children that it has reaped. */
static bool has_had_children(pid_t pid) {
    char text[256] = "", digit = 0;
    read_proc(pid, "stat", text, sizeof text);
    const char *fields = strrchr(text, ')');
    return !fields || sscanf(fields, ") %*s %*s %*s %*s %*s %*s %*s %*s %c", &digit) < 1 ||
           digit != '0';
}

/* Once a thread that signals are addressed to is traced, an ignored one may wake any other. So the
 * others are stopped first, with those that they have started meanwhile. But where any of them may
 * have just become a parent, its SIGCHLD could wake the addressed, so those are traced at once. */
static enum cause stop_the_new(struct hold *hold, struct id_map *known) {
    size_t first = hold->count;
    bool forks = has_had_children(hold->pid);
    enum cause cause = CAUSE_NONE;
    for (int listings = 0; !cause && listings < MOST_LISTINGS; listings++) {
        size_t listed = hold->count;
        list_the_new(hold, known);
        if (listed == hold->count)
            break;
        if (!(cause = trace_from(hold, listed, false)) &&
            !(forks && (cause = trace_from(hold, listed, true))))
            cause = stop_the_traced(hold, false);
    }
    if (!cause && !forks)
        cause = trace_from(hold, first, true);
    return cause ? cause : stop_the_traced(hold, true);
}

enum cause hold_all(struct hold *hold) {
    struct id_map known = {0};
    for (size_t i = 0; i < hold->count; i++)
        if (hold->threads[i].state.is_traced)
            *id_map_slot(&known, hold->threads[i].state.tid) = 1;
    enum cause cause = CAUSE_NONE;
    for (uint64_t deadline = now_ns() + STOP_PATIENCE_NS; !cause && !has_all(hold);) {
        if (!(cause = stop_the_new(hold, &known)) && now_ns() > deadline && !has_all(hold))
            cause = TRY_AGAIN;
    }
    free(known.entries);
    return cause;
}

static void release(struct held *thread) {
    if (!thread->state.stopped)
        return;
    /* One that has been killed stays ours, to be reaped. */
    thread->state.is_traced =
        ptrace(PTRACE_DETACH, thread->state.tid, 0, (long)thread->state.signal);
    thread->state.stopped = false;
    thread->is_gone = true;
}

/* They must not run while traced: by an exec, one could take the place of the first, with
 * privileges and still in our hands. */
void hold_release_others(struct hold *hold, bool waiters_too) {
    for (int is_addressed = 1; is_addressed >= 0; is_addressed--)
        for (struct held *thread = hold->threads + 1; thread < hold->threads + hold->count;
             thread++)
            if (thread->state.is_addressed == is_addressed && (waiters_too || !thread->is_waiter))
                release(thread);
    reap_the_killed();
}

/* Before Linux 4.7, our look at a thread took its signal from it. The stop that is asked for keeps
 * it from running ahead of the rest. */
static void give_signals_back(const struct hold *hold) {
    for (const struct held *thread = hold->threads; thread < hold->threads + hold->count;
         thread++) {
        if (thread->state.stopped && thread->state.signal && thread->state.tid != hold->pid) {
            ptrace(PTRACE_INTERRUPT, thread->state.tid, 0, 0);
            ptrace(PTRACE_CONT, thread->state.tid, 0, (long)thread->state.signal);
        }
    }
}

struct errand {
    struct hold *hold;
    enum cause (*work)(void *context);
    void *context;
    enum cause cause;
    pid_t tracer;
};

static void run(struct errand *errand) {
    current = errand->hold;
    if (!(errand->cause = hold_all(current)))
        errand->cause = errand->work(errand->context);
    stop_the_traced(current, true); /* after a refusal, a signal may have woken one */
}

static void *be_tracer(void *context) {
    struct errand *errand = context;
    errand->tracer = syscall(SYS_gettid);
    run(errand);
    give_signals_back(errand->hold);
    return NULL;
}

/* The tracer is a thread of its own, since only its exit lets go of all threads in one step, and of
 * those that never stopped. We do nothing meanwhile. */
enum cause hold_during(struct hold *hold, enum cause (*work)(void *context), void *context) {
    struct errand errand = {hold, work, context, TRY_AGAIN, 0};
    pthread_attr_t attributes;
    pthread_t thread;
    stops_collect(SAMPLER_PATIENCE_NS);
    if (escorts_have(hold->pid)) /* an exec could wait for it, and it for us */
        return TRY_AGAIN;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TRACER_STACK_BYTES);
    if (pthread_create(&thread, &attributes, be_tracer, &errand)) {
        run(&errand); /* at a limit on processes, a detach must still work */
        for (size_t i = 0; i < hold->count; i++) {
            release(&hold->threads[i]);
            if (hold->threads[i].state.is_traced)
                stop_adopt(hold->threads[i].state.tid, hold->pid);
        }
    } else {
        pthread_join(thread, NULL);
        while (!syscall(SYS_tgkill, getpid(), errand.tracer, 0)) /* the join comes before the end */
            sched_yield();
    }
    pthread_attr_destroy(&attributes);
    if (hold->since)
        hold->longest_ns = MAX(hold->longest_ns, now_ns() - hold->since);
    hold->count = hold->since = 0;
    return errand.cause;
}

/* Every finisher has the same code, and its job says which one a thread is in. */
void hold_move_to_agents_finisher(struct hold *hold) {
    static const uint8_t order[] = MACHINE_PTRACE_ORDER;
    for (struct held *thread = hold->threads; thread < hold->threads + hold->count; thread++) {
        struct user_regs_struct *registers = &thread->state.registers;
        uintptr_t *pc = (uintptr_t *)(void *)registers + order[REGISTER_COUNT], mark = 0, at;
        uint64_t mark_at = calling_sp(registers) + JOB_MARK * sizeof mark;
        struct call call = {thread->state.tid, MACHINE_ABI, .pc = calling_pc(registers)};
        if (!thread->state.stopped || !hold_read(hold, mark_at, &mark, sizeof mark) ||
            !finisher_has(call.pc, mark) || !(at = tracee_find_finisher(&call)))
            continue;
        memcpy(pc, &(uintptr_t){at + (call.pc - (mark ^ JOB_MAGIC))}, sizeof *pc);
        registers_set(call.tid, NT_PRSTATUS, registers, sizeof *registers);
        hold_write(hold, mark_at, &(uintptr_t){at ^ JOB_MAGIC}, sizeof mark);
    }
}

void hold_put_first(struct hold *hold, struct held *thread) {
    struct held first = *hold->threads;
    *hold->threads = *thread;
    *thread = first;
}

void hold_forget_first(struct hold *hold) {
    hold->threads->state.stopped = false;
    hold->threads->is_gone = true;
}
