#include "accounts.h"

#include <sys/resource.h>
#include <time.h>

#include "base/procfs.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "survey.h"

#define POLL_MIN_NS (10 * MILLISECOND_NS)
#define POLL_MAX_NS (500 * MILLISECOND_NS)
#define LINGER_NS (100 * MILLISECOND_NS)
/* A process's start is known to a tick, on a clock that we only approximate. */
#define START_SLACK_NS (20 * MILLISECOND_NS)

/* The three clocks of a process, as Linux numbers them; libc offers only the last. */
enum { CLOCK_TICKED, CLOCK_TICKED_USER, CLOCK_SCHEDULED };

static bool read_clock(pid_t pid, int which, uint64_t *ns) {
    struct timespec time;
    if (clock_gettime(~(unsigned)pid << 3 | which, &time))
        return false;
    *ns = time.tv_sec * SECOND_NS + time.tv_nsec;
    return true;
}

bool accounts_update(struct process *process) {
    struct cpu_clocks now, *latest = &process->account.latest;
    if (!read_clock(process->pid, CLOCK_SCHEDULED, &now.total) || now.total <= latest->total)
        return false;
    latest->total = now.total;
    if (read_clock(process->pid, CLOCK_TICKED_USER, &now.user) &&
        read_clock(process->pid, CLOCK_TICKED, &now.system)) {
        latest->user = now.user;
        latest->system = MAX(now.system - now.user, latest->system);
    }
    return true;
}

void accounts_begin(struct process *process) {
    accounts_update(process);
    process->account.before = process->account.latest;
}

static void send_time(uint64_t at, pid_t pid, struct cpu_clocks clocks) {
    event_begin_task(EVENT_cpu_time, at, 0, pid);
    PUT(uint64_t, clocks.total);
    PUT(uint64_t, clocks.user);
    PUT(uint64_t, clocks.system);
    event_send(STREAM_CPU);
}

void accounts_write(struct process *process) {
    struct account *account = &process->account;
    struct cpu_clocks used = {
        MAX(account->latest.total - account->before.total, account->of_exited_threads),
        account->latest.user - account->before.user,
        account->latest.system - account->before.system};
    if (used.total > account->written)
        send_time(process->exited_at ? process->exited_at : now_ns(), process->pid, used);
    account->written = used.total;
}

/* The kernel stops following a process that execs a setuid or unreadable file, and calls that its
 * exit. Newer ones tell of the exec first, but of no mapping. Events that watch a CPU go on. */
void accounts_note_exit(struct process *process) {
    struct proc_stat stat;
    accounts_update(process); /* it may not have been reaped yet */
    if (sampling.watches_cpus)
        return;
    bool exec_was_told =
        process->since > process->born && process->space.known && !process->space.count;
    bool lives = procfs_stat(process->pid, 0, &stat) && !stat.is_exiting &&
                 stat.started < process->born + START_SLACK_NS;
    if (lives) {
        process_execed(process, thread_add(process, process->pid, stat.name), now_ns());
        process->is_polled = true;
        process->layout = stat.layout;
        survey_describe(process, !exec_was_told);
    }
    if (lives || exec_was_told)
        send_cpu_loss(lives ? now_ns() : process->since, process->pid, "privileged", 0);
}

void accounts_poll(uint64_t now) {
    for (struct process *process = processes, *next; process; process = next) {
        next = process->next;
        struct account *account = &process->account;
        if (process->exited_at) {
            if (now > process->exited_at + LINGER_NS)
                process_remove(process);
            continue;
        }
        if (process->lacks_arguments)
            survey_describe(process, false);
        if (now < account->next_poll)
            continue;
        account->next_poll = now + MIN(MAX((now - process->born) / 8, POLL_MIN_NS), POLL_MAX_NS);
        uint64_t unused;
        accounts_update(process);
        if (process->is_polled)
            survey_changes(process);
        else if (!read_clock(process->pid, CLOCK_SCHEDULED, &unused))
            process->exited_at = now; /* the record of that is lost, or still to come */
        accounts_write(process);
        process_sweep(process, now - LINGER_NS);
    }
}

static uint64_t nanoseconds(struct timeval time) {
    return time.tv_sec * SECOND_NS + time.tv_usec * 1000ull;
}

void accounts_finish(void) {
    while (processes) {
        if (!processes->exited_at)
            accounts_update(processes);
        process_remove(processes);
    }
    struct rusage reaped;
    getrusage(RUSAGE_CHILDREN, &reaped);
    uint64_t user = nanoseconds(reaped.ru_utime), system = nanoseconds(reaped.ru_stime);
    uint64_t followed = perf_total_ns();
    send_time(now_ns(), 0, (struct cpu_clocks){MAX(followed, user + system), user, system});
}
