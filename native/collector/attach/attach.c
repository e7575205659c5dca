#include "attach.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/options.h"
#include "base/procfs.h"
#include "cpu/cpu.h"
#include "cpu/survey.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "perf/rings.h"
#include "tracing/probes.h"

/* Each round leaves only the threads that were started by one that it had not yet reached. */
#define ROUNDS 16
#define PATIENCE_NS SECOND_NS
/* A listing of threads may pass over some while others exit, so one is no proof. */
#define QUIET_ROUNDS 2
/* How long a fork may take: this, and as much again for each GiB whose page tables it copies. */
#define FORK_NS (100 * MILLISECOND_NS)

struct tally {
    size_t tried, short_of_descriptors, denied;
};

/* A fork copies its parent's events early and is reported late, and it never sleeps lightly.
 * Returns how long one that is under way may yet take, or 0 if there is none. */
static uint64_t fork_allowance(const struct thread *thread) {
    struct proc_stat stat;
    if (!procfs_stat(thread->process->pid, thread->tid, &stat) || !strchr("RD", stat.state))
        return 0;
    return FORK_NS + FORK_NS * (stat.resident >> 20) / 1024;
}

static void follow_thread(struct thread *thread, struct tally *tally) {
    if (thread->followed_since || thread->exited_at)
        return;
    /* First, so that a thread whose birth is reported is sure to have inherited them too. */
    probes_follow(thread->tid);
    int error = perf_follow(thread->tid, thread->tid == thread->process->pid);
    uint64_t allowance = error ? 0 : fork_allowance(thread), now = now_ns();
    thread->event_sets += !error && thread->event_sets < MOST_EVENT_SETS;
    thread->earlier_owner = thread->owner;
    thread->owner = thread->tid;
    thread->followed_since = error ? NEVER : now;
    thread->forking_until = allowance ? now + allowance : 0;
    tally->tried++;
    if (error == ESRCH)
        thread_exited(thread, now);
    else if (error == EMFILE || error == ENFILE)
        tally->short_of_descriptors++;
    else if (error)
        tally->denied++;
}

/* Returns whether any was new. The main thread comes first, in case descriptors run out. */
static bool follow_threads(struct process *process) {
    struct tally tally = {0};
    struct thread *leader = thread_find(process->pid);
    if (leader)
        follow_thread(leader, &tally);
    for (struct thread *thread = process->threads; thread; thread = thread->next)
        follow_thread(thread, &tally);
    if (tally.short_of_descriptors)
        send_cpu_loss(now_ns(), process->pid, "too-many-threads", tally.short_of_descriptors);
    if (tally.denied)
        send_cpu_loss(now_ns(), process->pid, "perf-denied", tally.denied);
    process->is_polled |= tally.short_of_descriptors || tally.denied;
    return tally.tried;
}

static bool follow_newcomers(void) {
    bool found = false;
    survey_descendants(false);
    for (struct process *process = processes; process; process = process->next)
        survey_threads(process);
    rings_drain(); /* what inherited its events need not be given more */
    for (struct process *process = processes; process; process = process->next)
        found |= process->is_newly_followed = follow_threads(process);
    perf_close_total();
    rings_drain();
    /* Only now, so that no exec or mapping falls between /proc's word and the kernel's. */
    for (struct process *process = processes; process; process = process->next) {
        if (process->is_newly_followed || (!process->live_threads && !process->exited_at)) {
            survey_changes(process);
            space_read(&process->space, process_live_id(process));
        }
    }
    return found;
}

/* A thread that was followed again still has what it inherited, and passes that on. The kernel
 * would copy its stack once for each set, and fill the ring that many times as fast. */
static void drop_spare_event_sets(void) {
    static struct id_map counted;
    for (struct process *process = processes; process; process = process->next)
        for (struct thread *thread = process->threads; thread; thread = thread->next) {
            pid_t owner = thread->followed_since == NEVER ? thread->earlier_owner : thread->owner;
            if (owner && !thread->exited_at)
                *id_map_slot(&counted, owner) = 1;
        }
    perf_keep_only(&counted);
    id_map_clear(&counted);
}

static void follow_tree(void) {
    births_in_doubt = false;
    uint64_t deadline = now_ns() + PATIENCE_NS;
    for (size_t round = 0, quiet = 0; quiet < QUIET_ROUNDS; round++) {
        if (round >= ROUNDS && now_ns() > deadline) {
            send_cpu_loss(now_ns(), 0, "threads-missed", 0);
            return;
        }
        quiet = follow_newcomers() ? 0 : quiet + 1;
    }
    if (options.cpu)
        drop_spare_event_sets();
}

static int watch_cpus(void) {
    int cgroup = options.cgroup ? open(options.cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return options.cgroup && cgroup < 0 ? errno : perf_watch_cpus(cgroup);
}

int attach(void) {
    int refusal = options.snapshot ? ENOTSUP : cpu_open_perf();
    int error = refusal || options.target == PIDS ? refusal : watch_cpus();
    if (error && options.target == MACHINE) {
        errno = error;
        fail(STATUS_CANNOT_RECORD, "machine");
    }
    if (error && options.target == CGROUP) /* then it is the processes that it has now */
        send_cpu_loss(now_ns(), 0, "cgroup-members", 0);
    for (pid_t *pid = options.pids; *pid; pid++)
        if (!process_find(*pid))
            survey_process(*pid, now_ns());
    if (options.target == MACHINE)
        survey_descendants(true);
    else if (!sampling.watches_cpus && options.follow_fork)
        survey_descendants(false);
    if (!processes && !sampling.watches_cpus) {
        errno = ESRCH;
        fail(STATUS_CANNOT_RECORD, "attach");
    }
    if (!refusal && !sampling.watches_cpus)
        follow_tree();
    survey_is_complete = true;
    return refusal;
}

void attach_poll(void) {
    if (births_in_doubt)
        follow_tree();
}

static bool all_have_exited(void) {
    for (struct process *process = processes; process; process = process->next)
        if (!process->exited_at)
            return false;
    return true;
}

bool attach_is_over(void) {
    if (sampling.watches_cpus || !all_have_exited())
        return false;
    rings_drain(); /* the last of them may have left a child */
    attach_poll();
    return all_have_exited();
}
