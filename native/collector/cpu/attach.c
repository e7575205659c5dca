#include "attach.h"

#include <errno.h>
#include <fcntl.h>

#include "options.h"
#include "perf/perf.h"
#include "perf/rings.h"
#include "samples.h"
#include "survey.h"

/* Each round leaves only the threads that were started by one that it had not yet reached. */
#define ROUNDS 16

static bool watches_cpus;

/* Returns how many threads were new. */
static size_t follow_threads(struct process *process) {
    size_t count = 0, short_of_descriptors = 0, denied = 0;
    for (struct thread *thread = process->threads; thread; thread = thread->next) {
        if (thread->followed_since || thread->exited_at)
            continue;
        int error = perf_follow(thread->tid, thread->tid == process->pid);
        thread->owner = error ? thread->owner : thread->tid;
        thread->followed_since = error ? NEVER : now_ns();
        short_of_descriptors += error == EMFILE || error == ENFILE;
        denied += error && error != EMFILE && error != ENFILE && error != ESRCH;
        count++;
        if (error == ESRCH)
            thread_exited(thread, now_ns());
    }
    if (short_of_descriptors)
        samples_note_loss(now_ns(), process->pid, "too-many-threads", short_of_descriptors);
    if (denied)
        samples_note_loss(now_ns(), process->pid, "perf-denied", denied);
    process->is_polled |= short_of_descriptors || denied;
    return count;
}

static void follow_tree(void) {
    for (size_t round = 0, count = 1; count && round < ROUNDS; round++) {
        count = 0;
        rings_drain(); /* what inherited its events need not be given more */
        survey_descendants(false);
        for (struct process *process = processes; process; process = process->next) {
            survey_threads(process);
            size_t added = follow_threads(process);
            if (added) /* only now, so that no mapping falls between the two */
                space_read(&process->space, process->pid);
            count += added;
        }
    }
}

static int watch_cpus(void) {
    int cgroup = options.cgroup ? open(options.cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    int error = options.cgroup && cgroup < 0 ? errno : perf_watch_cpus(cgroup);
    watches_cpus = !error;
    return error;
}

int attach(void) {
    int refusal = options.snapshot ? ENOTSUP : perf_open();
    int error = refusal || options.target == PIDS ? refusal : watch_cpus();
    if (error && options.target == MACHINE) {
        errno = error;
        fail(STATUS_CANNOT_RECORD, "machine");
    }
    /* Without the right to watch CPUs, a cgroup is the processes that it has now. */
    for (pid_t *pid = options.pids; *pid; pid++)
        if (!process_find(*pid))
            survey_process(*pid, now_ns());
    if (options.target == MACHINE)
        survey_descendants(true);
    else if (!watches_cpus && options.follow_fork)
        survey_descendants(false);
    if (!processes && !watches_cpus) {
        errno = ESRCH;
        fail(STATUS_CANNOT_RECORD, "attach");
    }
    if (!refusal && !watches_cpus)
        follow_tree();
    return refusal;
}

bool attach_is_over(void) {
    for (struct process *process = processes; process; process = process->next)
        if (!process->exited_at)
            return false;
    return !watches_cpus;
}
