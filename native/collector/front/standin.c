#include "standin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/recording_folder.h"
#include "folder.h"
#include "launch/launch.h"
#include "session.h"

static bool was_interrupted;

/* To a command, all but those that are about this process itself. An attach ends at four. */
static bool is_forwarded(int number) {
    static const int own[] = {SIGKILL, SIGSTOP, SIGCHLD, SIGPIPE, SIGXFSZ, SIGXCPU,
                              SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS,  SIGFPE,  SIGILL};
    if (!*request.command)
        return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (number == own[i])
            return false;
    return true;
}

static _Noreturn void give_up(void) {
    const char *cause = strerror(errno);
    folder_abandon(session.folder);
    REFUSE("cannot start the collector: %s", cause);
}

/* If a standard stream is closed, it must stay so for the command. */
static int above_standard_streams(int fd) {
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

static pid_t terminal_owner(pid_t next) {
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);
    pid_t owner = tcgetpgrp(terminal);
    if (next && owner == getpid())
        tcsetpgrp(terminal, next);
    close(terminal);
    return owner;
}

static void forward(int number) {
    bool runs = session.command && session.status < 0;
    was_interrupted |= number == SIGINT;
    /* After `fg`, for a command that has made a group of its own, as a shell does. */
    if (number == SIGCONT && runs && getpgid(session.command) == session.command)
        terminal_owner(session.command);
    if (runs || (session.collector && !session.has_finished))
        kill(session.collector ? session.collector : session.command,
             session.command ? number : SIGTERM);
}

static int command_status(pid_t collector) {
    int status;
    waitpid(collector, NULL, 0);
    if (!session.command || session.status >= 0)
        return MAX(session.status, 0);
    /* The collector was killed, and has left the command to us. */
    pid_t ended = waitpid(session.command, &status, WNOHANG);
    if (ended <= 0)
        return ended ? STATUS_CANNOT_RECORD : -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* A shell breaks off a loop or a script at Ctrl-C only if its child dies of the signal. */
static _Noreturn void leave(int status, const sigset_t *blocked) {
    bool was_killed = was_interrupted && status == 128 + SIGINT;
    if (was_killed && getsid(0) != getpid() && terminal_owner(0) == getpgrp()) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
        sigprocmask(SIG_UNBLOCK, blocked, NULL);
    }
    _exit(status);
}

static _Noreturn void stand_in(pid_t collector, int reports, const sigset_t *blocked) {
    /* The first two go to the whole group. If they stop the command, the collector stops us. */
    for (const int *number = (int[]){SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ, 0}; *number; number++)
        signal(*number, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int signals = above_standard_streams(signalfd(-1, blocked, SFD_NONBLOCK));
    close_all_but((int[]){STDERR_FILENO, reports, signals}, 3);
    for (int status;;) {
        /* A signal that comes early waits for the command. */
        struct pollfd watched[] = {{reports, POLLIN, 0}, {signals, POLLIN, 0}};
        poll(watched, session.has_started ? 2 : 1, -1);
        struct signalfd_siginfo info;
        while (watched[1].revents && read(signals, &info, sizeof info) == sizeof info)
            if (info.ssi_signo != SIGCHLD)
                forward(info.ssi_signo);
        if (watched[0].revents && !session_read(reports))
            reports = -1;
        if (reports < 0 && (status = command_status(collector)) >= 0)
            leave(status, blocked);
    }
}

static void split(struct words *plan, int reports) {
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!is_forwarded(number) || sigaction(number, NULL, &action))
            continue;
        if (*request.command || action.sa_handler != SIG_IGN || number != SIGHUP)
            sigaddset(&blocked, number);
    }
    words_add(plan, formatted("--stand-in=%d", getpid()));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    pid_t collector = fork();
    if (collector < 0)
        give_up();
    if (collector)
        stand_in(collector, reports, &blocked);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* This pid goes to the command, so it is a detached process that listens. */
static void move_to_background(struct words *plan, int reports) {
    pid_t result = launch_fork_detached();
    if (result < 0)
        give_up();
    if (result) {
        words_add(plan, "--background");
        return;
    }
    setsid();
    for (const int *number = (int[]){SIGHUP, SIGTERM, SIGPIPE, 0}; *number; number++)
        signal(*number, SIG_IGN); /* a service manager sends them to everybody */
    close_all_but((int[]){STDERR_FILENO, reports}, 2);
    while (session_read(reports))
        if (session.has_started && request.quiet)
            close_all_but(&reports, 1);
    _exit(0);
}

void standin_split(struct words *plan, const char *folder) {
    int ends[2];
    session.folder = folder;
    if (pipe(ends))
        give_up();
    int reports = above_standard_streams(ends[0]);
    words_add(plan, formatted("--report-fd=%d", above_standard_streams(ends[1])));
    (request.background ? move_to_background : split)(plan, reports);
    close(reports);
}
