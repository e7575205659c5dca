#include "waiting.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/options.h"
#include "base/own_processes.h"
#include "base/procfs.h"
#include "cpu/cpu.h"
#include "cpu/escorts.h"
#include "cpu/stops.h"
#include "images/images.h"
#include "images/questions.h"
#include "launch/signals.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "segments/notices.h"
#include "tree/departed.h"

static struct waiting state;
static pid_t command;

/* Where the processes are not all our children, each that we hear of is watched. */
static struct stranger {
    struct watch watch; /* on its pidfd, or -1 */
    pid_t pid;
    bool ended;
    struct stranger *next;
} *strangers;

static void on_stranger_exit(struct watch *watch, uint32_t events) {
    (void)events;
    struct stranger *stranger = (struct stranger *)watch;
    loop_unwatch(watch);
    departed_add(stranger->pid, watch->fd);
    stranger->ended = true;
}

static void watch_stranger(pid_t pid) {
    struct stranger *stranger = strangers;
    while (stranger && stranger->pid != pid)
        stranger = stranger->next;
    if (stranger || pid <= 0)
        return;
    stranger = allocate(sizeof *stranger);
    *stranger = (struct stranger){{open_pidfd(pid), on_stranger_exit}, pid, false, strangers};
    if (stranger->watch.fd >= 0)
        loop_watch(&stranger->watch);
    strangers = stranger;
}

static void poll_strangers(void) {
    for (struct stranger **link = &strangers, *stranger; (stranger = *link);) {
        if (!stranger->ended && (stranger->watch.fd >= 0 || !process_has_exited(stranger->pid))) {
            link = &stranger->next;
            continue;
        }
        if (options.background && stranger->pid == command && !state.command_ended_at)
            state.command_ended_at = now_ns();
        *link = stranger->next;
        free(stranger);
    }
    state.descendants_alive |= strangers || images_alive() || perf_alive();
}

/* Without perf events, this may be all that is ever heard of an orphan. */
static void tell_of_orphan(pid_t pid) {
    struct proc_stat stat;
    if (!options.heap || perf_is_open() || pid == command || is_own_process(pid) ||
        !procfs_stat(pid, 0, &stat) || stat.parent != getpid() ||
        procfs_status_number(pid, "Tgid", 0) != pid)
        return;
    event_begin_task(EVENT_task_adopted, now_ns(), 0, pid);
    PUT(uint8_t, stat.has_execed);
    put_string(stat.name);
    event_send(STREAM_PROCESSES);
}

/* A thread that the sampler has seized counts as a child too, whose exit is its parent's to see
 * only once we have reaped it. Returns as waitpid does. */
static pid_t next_change(int *status, bool recording) {
    for (;;) {
        siginfo_t next = {0};
        if (waitid(P_ALL, 0, &next, WEXITED | WSTOPPED | WNOHANG | WNOWAIT))
            return -1;
        /* Only one waiter learns that a process has continued, and that must be its parent. */
        int continued = 0;
        if (!next.si_pid && command && !options.background && !state.command_ended_at)
            waitid(P_PID, command, &next, (continued = WCONTINUED) | WNOHANG | WNOWAIT);
        if (!next.si_pid || escorts_have(next.si_pid))
            return 0;
        if (next.si_code == CLD_TRAPPED && stop_claim(next.si_pid, next.si_status))
            continue;
        if (recording && next.si_code <= CLD_DUMPED)
            tell_of_orphan(next.si_pid);
        cpu_before_reaping(next.si_pid);
        pid_t pid = waitpid(next.si_pid, status, WNOHANG | WUNTRACED | continued);
        /* It may have stopped for us since. */
        if (pid && !(WIFSTOPPED(*status) && stop_claim(pid, *status >> 8)))
            return pid;
    }
}

static void poll_children(bool recording) {
    int status = 0;
    pid_t pid;
    while ((pid = next_change(&status, recording)) > 0) {
        bool ended = WIFEXITED(status) || WIFSIGNALED(status);
        if (ended && recording)
            send_status(now_ns(), 0, pid, status);
        if (pid != command || state.command_ended_at)
            continue;
        if (!ended) {
            signals_mirror(WIFSTOPPED(status));
            continue;
        }
        signals_forget_command();
        state.command_ended_at = now_ns();
        state.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        report("exited %d", state.status);
    }
    state.descendants_alive = pid == 0;
}

void waiting_init(pid_t pid) {
    command = pid;
    int adopts_orphans = 0; /* which needs Linux 3.4 */
    prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    state.loses_orphans = options.background || !adopts_orphans;
    if (options.background)
        watch_stranger(pid);
    /* The kernel's word is better, where there is one: a notice may name a pid of another
     * namespace. */
    if (state.loses_orphans && !perf_alive())
        notices_on_child = watch_stranger;
}

const struct waiting *waiting_poll(bool recording) {
    if (!options.background) {
        poll_children(recording);
        if (state.loses_orphans)
            poll_strangers();
        return &state;
    }
    for (int status = 0; next_change(&status, recording) > 0;)
        ;
    state.descendants_alive = false;
    poll_strangers();
    if (questions_init_is_ending)
        state = (struct waiting){.command_ended_at = now_ns()};
    return &state;
}
