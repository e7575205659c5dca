#include "stops.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/procfs.h"
#include "escorts.h"
#include "perf/perf.h"
#include "ptrace/seize.h"
#include "stopped.h"
#include "unwind/narrow.h"

#define ESCORT_LOOK_NS (MILLISECOND_NS / 4)

static struct request {
    pid_t tid, pid;
    uint64_t weight;
} *requests;
static size_t request_count, request_capacity;
static struct stopped_sample sample;

void stops_reap_the_killed(void) {
    for (size_t i = 0; i < request_count; i++)
        seized_peek(requests[i].tid, requests[i].pid);
}

static void add_request(struct request request) {
    ptrace(PTRACE_INTERRUPT, request.tid, 0, 0);
    RESERVE(requests, request_capacity, request_count + 1);
    requests[request_count++] = request;
}

void stop_adopt(pid_t tid, pid_t pid) {
    add_request((struct request){tid, pid, 0});
}

static struct thread *forget(size_t index) {
    struct thread *thread = thread_find(requests[index].tid);
    if (thread)
        thread->is_seized = false;
    requests[index] = requests[--request_count];
    return thread;
}

static void sample_and_release(size_t index, int stop) {
    struct request request = requests[index];
    stopped_prepare(&sample, thread_find(request.tid));
    stopped_take(&sample, request.tid, stop);
    struct thread *thread = stopped_release(request.tid, stop) ? forget(index) : NULL;
    if (thread)
        stopped_record(&sample, thread, request.weight);
}

/* A thread that execs takes the main thread's number, perhaps before it could be asked to stop. */
static void follow_renumbering(size_t index) {
    pid_t pid = requests[index].pid;
    forget(index);
    for (size_t i = 0; i < request_count; i++)
        if (requests[i].tid == pid)
            return;
    if (!ptrace(PTRACE_INTERRUPT, pid, 0, 0))
        requests[request_count++] = (struct request){pid, pid, 0};
}

static void check_on(size_t index) {
    struct request *request = &requests[index];
    siginfo_t info = seized_peek(request->tid, request->pid);
    if (info.si_pid && info.si_code == CLD_TRAPPED)
        sample_and_release(index, info.si_status);
    else if (ptrace(PTRACE_INTERRUPT, request->tid, 0, 0)) /* it has gone, or made an exec */
        follow_renumbering(index);
}

static void collect_requests(void) {
    for (size_t i = request_count; i--;)
        check_on(i);
}

static void request_alone(struct thread *thread) {
    if (request_count && seized_wait(0))
        collect_requests();
    thread_python(thread); /* what it may have to read is better read before the stop */
    int error = seize(thread->tid, request_count ? stops_reap_the_killed : NULL);
    if (!perf_is_open()) /* or else it costs only a lock's holder */
        stopped_note_seizure(thread, error);
    if (error)
        return;
    add_request((struct request){thread->tid, thread->process->pid, thread->owed_ns});
    thread->is_seized = true;
    thread->owed_ns = 0;
}

void stop_mark(struct thread *thread) {
    /* We could neither unwind its stack nor resume a call that the stop broke off. */
    if (!WALKS_NARROW && procfs_runs_other_abi(thread->tid)) {
        stopped_deinit(&sample);
        sample = (struct stopped_sample){.has_registers = true};
        stopped_record(&sample, thread, thread->owed_ns);
        thread->owed_ns = 0;
    } else if (!thread->is_seized && !thread->is_spared && !thread->process->has_escort) {
        thread->due = !escort_is_needed(thread)                ? DUE_ALONE
                      : thread->process->takes_ignored_signals ? NOT_DUE
                                                               : DUE_WITH_ESCORT;
    }
}

/* An escort cannot have such a thread, which would be let go in the middle of its watch. */
static bool is_about_to_stop(const struct thread *thread) {
    struct proc_stat stat;
    return thread->is_seized && procfs_stat(thread->process->pid, thread->tid, &stat) &&
           (stat.state == 'R' || stat.state == 't');
}

void stops_request(struct process *process) {
    bool needs_escort = false;
    for (struct thread *thread = process->threads; thread; thread = thread->next)
        needs_escort |= thread->due == DUE_WITH_ESCORT;
    bool may_begin = needs_escort;
    for (struct thread *thread = process->threads; may_begin && thread; thread = thread->next)
        may_begin = !is_about_to_stop(thread);
    if (may_begin)
        escort_begin(process);
    for (struct thread *thread = process->threads; thread; thread = thread->next) {
        if (thread->due && !needs_escort)
            request_alone(thread);
        thread->due = NOT_DUE;
    }
}

bool stops_collect(uint64_t patience) {
    for (uint64_t deadline = now_ns() + patience, now;;) {
        collect_requests();
        bool has_escorts = escorts_collect();
        if (!(request_count || has_escorts) || (now = now_ns()) >= deadline)
            return request_count || has_escorts;
        seized_wait(has_escorts ? MIN(deadline - now, ESCORT_LOOK_NS) : deadline - now);
    }
}

bool stop_claim(pid_t tid, int stop) {
    if (ptrace(PTRACE_GETEVENTMSG, tid, 0, &(unsigned long){0}))
        return false;
    for (size_t i = 0; i < request_count; i++) {
        if (requests[i].tid == tid) {
            sample_and_release(i, stop);
            return true;
        }
    }
    return stopped_release(tid, stop); /* under a number that it took in an exec */
}
