#include "hold.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cpu/procfs.h"
#include "register_sets.h"
#include "seize.h"

/* For a thread that is in the kernel and will not be woken, while the others wait. */
#define STOP_PATIENCE_NS (200 * MILLISECOND_NS)
/* A tracer that has only just let go looks like a denial, and for a moment like the parent. */
#define DENIALS_BELIEVED 8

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
    hold_release(hold);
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
    for (size_t i = 0; i < current->count; i++)
        if (!current->threads[i].is_gone)
            seized_peek(current->threads[i].state.tid, current->pid);
}

/* A leak scan's helper, and another forktail, trace a thread only for a moment. */
static enum cause refusal(struct hold *hold, pid_t tracer) {
    struct proc_stat stat;
    if (!tracer)
        return denial();
    if (!procfs_stat(tracer, 0, &stat) || !strncmp(stat.name, "forktail-", 9))
        return TRY_AGAIN;
    snprintf(hold->detail, sizeof hold->detail, "%s (pid %d)", stat.name, tracer);
    return CAUSE_DEBUGGER;
}

static enum cause ask_to_stop(struct hold *hold, pid_t tid) {
    RESERVE(hold->threads, hold->capacity, hold->count + 1);
    struct call_note note = calling_take_note(tid);
    uint64_t now = now_ns();
    pid_t tracer = 0;
    current = hold;
    /* It may be ours already: the sampler's, or one that was slow to stop last time. */
    int error;
    for (int denials = 0; (error = seize(tid, hold->count ? reap_the_killed : NULL)) == EPERM &&
                          ptrace(PTRACE_INTERRUPT, tid, 0, 0) && !has_left(hold->pid, tid);) {
        pid_t earlier = tracer;
        tracer = procfs_status_number(tid, "TracerPid", 0);
        if ((tracer && tracer == earlier) || ++denials == DENIALS_BELIEVED)
            return refusal(hold, tracer);
    }
    if (error == EIO) /* before Linux 3.4 */
        return CAUSE_OLD_KERNEL;
    hold->since = hold->count ? hold->since : now;
    hold->threads[hold->count++] = (struct held){.state.tid = tid, .note = note};
    return CAUSE_NONE;
}

static void take_stop(const struct hold *hold, struct held *thread, int stop) {
    struct stopped_thread *state = &thread->state;
    state->stopped = true;
    state->signal = stop >> 8 ? 0 : stop;
    thread->by_job_control = stop >> 8 && (stop & 0xff) != SIGTRAP;
    struct user_regs_struct *registers = &state->registers;
    if (registers_get(state->tid, NT_PRSTATUS, registers, sizeof *registers) != sizeof *registers) {
        memset(registers, 0, sizeof *registers); /* killed, or of another ABI */
        return;
    }
    calling_read_roots(state);
    /* A stop by job control breaks off calls with or without us. */
    if (!thread->by_job_control &&
        calling_resume(state->tid, registers, thread->note, hold->afresh))
        registers_set(state->tid, NT_PRSTATUS, registers, sizeof *registers);
}

/* A main thread that exits is reported only once all the others have. */
static bool has_settled(const struct hold *hold, struct held *thread, bool is_slow) {
    pid_t tid = thread->state.tid;
    if (thread->state.stopped || thread->is_gone)
        return true;
    siginfo_t info = seized_peek(tid, hold->pid);
    if (info.si_pid && info.si_code == CLD_TRAPPED)
        take_stop(hold, thread, info.si_status);
    else
        thread->is_gone = info.si_pid || (is_slow && has_left(hold->pid, tid));
    return thread->state.stopped || thread->is_gone;
}

static enum cause await_stops(struct hold *hold) {
    uint64_t deadline = now_ns() + STOP_PATIENCE_NS;
    size_t settled = 0;
    for (bool is_slow = false;; is_slow = !seized_wait(MILLISECOND_NS / 2)) {
        /* An exec goes on only once we have reaped all of its other threads. */
        for (size_t i = settled + 1; is_slow && i < hold->count; i++)
            has_settled(hold, &hold->threads[i], true);
        while (settled < hold->count && has_settled(hold, &hold->threads[settled], is_slow))
            settled++;
        if (settled == hold->count)
            return CAUSE_NONE;
        if (now_ns() > deadline)
            return CAUSE_UNRESPONSIVE;
    }
}

enum cause hold_one(struct hold *hold, pid_t tid) {
    enum cause cause = ask_to_stop(hold, tid);
    if (!cause && !(cause = await_stops(hold)) && hold->threads[hold->count - 1].is_gone)
        return TRY_AGAIN;
    return cause;
}

/* A listing may pass over threads while others exit, so the kernel's count has the last word. */
static bool has_all(const struct hold *hold) {
    struct proc_stat stat;
    long stopped = 0;
    for (size_t i = 0; i < hold->count; i++)
        stopped += hold->threads[i].state.stopped;
    return !procfs_stat(hold->pid, hold->pid, &stat) || stat.threads <= stopped + stat.is_exiting;
}

enum cause hold_all(struct hold *hold) {
    struct id_map known = {0};
    for (size_t i = 0; i < hold->count; i++)
        *id_map_slot(&known, hold->threads[i].state.tid) = 1;
    enum cause cause = CAUSE_NONE;
    for (uint64_t deadline = now_ns() + STOP_PATIENCE_NS; !cause && !has_all(hold);) {
        DIR *list = procfs_list(hold->pid);
        seize_silently(true);
        for (pid_t tid; (tid = procfs_next(list));)
            if (!cause && !(*id_map_slot(&known, tid))++)
                cause = ask_to_stop(hold, tid);
        seize_silently(false);
        if (!cause && !(cause = await_stops(hold)) && now_ns() > deadline && !has_all(hold))
            cause = TRY_AGAIN;
    }
    free(known.entries);
    return cause;
}

/* One that has not stopped yet cannot be let go of. The loop that reaps will see to it. */
static void release_from(struct hold *hold, size_t first) {
    for (size_t i = first; i < hold->count; i++) {
        struct held *thread = &hold->threads[i];
        if (has_settled(hold, thread, false) && thread->state.stopped &&
            ptrace(PTRACE_DETACH, thread->state.tid, 0, (long)thread->state.signal))
            seized_peek(thread->state.tid, hold->pid);
    }
    if (hold->count)
        hold->longest_ns = MAX(hold->longest_ns, now_ns() - hold->since);
    hold->count = MIN(hold->count, first);
}

void hold_release(struct hold *hold) {
    release_from(hold, 0);
}

void hold_release_others(struct hold *hold) {
    release_from(hold, 1);
}

void hold_forget_first(struct hold *hold) {
    hold->threads->state.stopped = false;
    hold->threads->is_gone = true;
}
