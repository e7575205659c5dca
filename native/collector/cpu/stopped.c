#include "stopped.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/options.h"
#include "base/procfs.h"
#include "base/register_sets.h"
#include "calls.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "ptrace/seize.h"
#include "resume.h"
#include "samples.h"
#include "unwind/finishing.h"
#include "unwind/narrow.h"
#include "waits.h"

#define REFUSALS_BELIEVED 8

/* The kernel withholds a file's privileges from a thread that an ordinary user traces. With them,
 * it could not have been seized. */
static bool has_lost_privilege(pid_t tid) {
    char path[32];
    struct stat file;
    struct statvfs mount;
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    return geteuid() && !stat(path, &file) &&
           ((file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
            (file.st_mode & S_ISGID && file.st_gid != getegid())) &&
           !statvfs(path, &mount) && !(mount.f_flag & ST_NOSUID) &&
           !procfs_status_number(tid, "NoNewPrivs", 0);
}

void stopped_prepare(struct stopped_sample *sample, struct thread *thread) {
    const struct python *python = thread ? thread_python(thread) : NULL;
    claims_take(&sample->claims, thread);
    if ((sample->has_python = python)) {
        sample->python = *python;
        sample->python_state = thread->python.state;
    }
}

void stopped_deinit(struct stopped_sample *sample) {
    reading_deinit(&sample->reading);
}

void stopped_take(struct stopped_sample *sample, pid_t tid, int stop) {
    struct user_regs_struct registers = {0};
    struct call call = {.number = -1};
    struct snapshot *snapshot = &sample->snapshot;
    claims_check(&sample->claims);
    size_t size = registers_get(tid, NT_PRSTATUS, &registers, sizeof registers);
    *snapshot = (struct snapshot){tid, .stack = sample->copy};
    snapshot->is_other_abi =
        WALKS_NARROW && size && size != sizeof registers && calls_get_registers(tid, &registers);
    sample->has_registers = size;
    sample->can_walk = size == sizeof registers || snapshot->is_other_abi;
    bool resumes = sample->can_walk && seized_stop_is_our_doing(tid, stop);
    sample->cut_calls = resumes && resume_call(tid, 0, &call) == RESUMED_CUT;
    sample->call = call;
    sample->is_in_call = call.number >= 0;
    sample->has_lost_privilege = !sample->is_in_call && has_lost_privilege(tid);
    if (!sample->can_walk)
        return;
    if (sample->is_in_call) /* it may have been sent to a finisher, or on in one */
        calls_get_registers(tid, &registers);
    snapshot_set_stopped(snapshot, &registers);
    snapshot->size =
        read_memory(tid, snapshot->registers.value[REGISTER_SP], sample->copy, sizeof sample->copy);
    *snapshot = finishing_left_out(snapshot);
    snapshot->at = now_ns();
    if (sample->has_python) {
        reading_take_stopped(&sample->reading, &sample->python, tid,
                             snapshot->registers.value[REGISTER_SP], sample->python_state);
        snapshot->reading = &sample->reading;
    }
    sample->rest_ns = reading_rest(&sample->reading);
}

bool stopped_release(pid_t tid, int stop) {
    return !ptrace(PTRACE_DETACH, tid, 0, (long)(stop >> 8 ? 0 : stop));
}

/* A thread that waits for a CPU is mostly where it last slept or woke another, at the end of a
 * call. So samples in calls share only the time that the kernel has counted as its own, and the
 * rest is left for the next sample. */
static uint64_t fair_weight(const struct stopped_sample *sample, struct thread *thread,
                            uint64_t weight) {
    uint64_t fair = sample->is_in_call ? MIN(weight, thread->system_owed_ns) : weight;
    thread->system_owed_ns -= sample->is_in_call ? fair : 0;
    thread->owed_ns += weight - fair;
    return fair;
}

void stopped_record(const struct stopped_sample *sample, struct thread *thread, uint64_t weight) {
    static struct stack stack;
    pid_t pid = thread->process->pid;
    thread->is_spared |= sample->cut_calls;
    thread->next_stop = now_ns() + MAX(sample->rest_ns, perf_is_open() ? claims_rest(thread) : 0);
    if (sample->cut_calls)
        send_cpu_loss(now_ns(), pid, "call-cut", sample->cut_calls);
    if (sample->has_lost_privilege)
        send_cpu_loss(now_ns(), pid, "privilege-lost", 0);
    /* With perf events, only a lock's holder is stopped, and its CPU time has samples already. */
    weight = sample->has_registers && !perf_is_open() ? fair_weight(sample, thread, weight) : 0;
    if (!weight && !(sample->can_walk && sample->claims.count))
        return;
    stack.count = 0;
    stack.ending = ENDING_OTHER_ABI;
    if (options.snapshot && sample->is_in_call && !sample->snapshot.is_other_abi)
        wait_name_if_woken(thread, &sample->call, &stack);
    if (sample->can_walk)
        thread_walk(thread, &sample->snapshot, &stack);
    samples_add(VIEW_CPU, thread, now_ns(), weight, &stack);
    for (size_t i = 0; sample->can_walk && i < sample->claims.count; i++) {
        const struct claim *claim = &sample->claims.items[i];
        samples_add_for_lock(VIEW_HOLDERS, thread, claim->lock, now_ns(), claim->weight, &stack);
    }
}

/* EIO is the answer to PTRACE_SEIZE before Linux 3.4. */
void stopped_note_refusal(struct thread *thread, int error) {
    if (!thread->process->refused && !thread->exited_at)
        send_cpu_loss(now_ns(), thread->process->pid, error == EIO ? "old-kernel" : "ptrace-denied",
                      0);
    thread->process->refused = true;
}

/* A leak scan is a tracer too, for a moment, and may have let go by now. So one refusal means
 * nothing. */
void stopped_note_seizure(struct thread *thread, int error) {
    pid_t tracer = error ? procfs_status_number(thread->tid, "TracerPid", 0) : 0;
    if (error == ESRCH || (tracer && seized_only_briefly_by(tracer)))
        return;
    thread->refusals = error ? thread->refusals + 1 : 0;
    if (error == EIO || thread->refusals == REFUSALS_BELIEVED)
        stopped_note_refusal(thread, error);
}
