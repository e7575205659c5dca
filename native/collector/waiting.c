#include "waiting.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "departed.h"
#include "images.h"
#include "notices.h"
#include "options.h"
#include "signals.h"
#include "tasks.h"
#include "trace.h"

static struct waiting state;
static pid_t command;

/* In the background the processes are not our children, so each that we hear of is watched. */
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
        if (!stranger->ended &&
            (stranger->watch.fd >= 0 || kill(stranger->pid, 0) == 0 || errno != ESRCH)) {
            link = &stranger->next;
            continue;
        }
        if (stranger->pid == command && !state.command_ended_at)
            state.command_ended_at = now_ns();
        *link = stranger->next;
        free(stranger);
    }
    state.descendants_alive = strangers || images_alive() || tasks_alive();
}

static void poll_children(bool recording) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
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
    if (options.background)
        watch_stranger(pid);
    /* The kernel's word is better, where there is one: a notice may name a pid of another
     * namespace. */
    if (options.background && !tasks_alive())
        notices_on_child = watch_stranger;
}

const struct waiting *waiting_poll(bool recording) {
    if (options.background)
        poll_strangers();
    else
        poll_children(recording);
    return &state;
}
