#include "seize.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/procfs.h"

static void (*reaper)(void);
static int signal_flags;

/* Before Linux 4.7, waitid knows only of main threads. Only a stopped one has a signal to tell. */
static siginfo_t peek_without_waitid(pid_t tid, pid_t pid) {
    siginfo_t info = {0}, stop;
    int status = 0;
    if (tid == pid) {
        waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    } else if (waitpid(tid, &status, WNOHANG | __WALL) > 0 && !WIFSTOPPED(status)) {
        info.si_pid = tid;
        info.si_code = WIFEXITED(status) ? CLD_EXITED : CLD_KILLED;
    } else if (!ptrace(PTRACE_GETSIGINFO, tid, 0, &stop)) {
        info.si_pid = tid;
        info.si_code = CLD_TRAPPED;
        info.si_status = stop.si_code >> 8 == PTRACE_EVENT_STOP ? stop.si_code : stop.si_signo;
    }
    return info;
}

siginfo_t seized_peek(pid_t tid, pid_t pid) {
    siginfo_t info = {0};
    if (waitid(P_PID, tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) &&
        errno == EINVAL)
        return peek_without_waitid(tid, pid);
    if (info.si_pid && info.si_code != CLD_TRAPPED && tid != pid)
        waitpid(tid, NULL, WNOHANG | __WALL);
    return info;
}

static void on_child_signal(int number) {
    (void)number;
    int error = errno;
    reaper();
    errno = error;
}

static sigset_t child_signal(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

bool seized_wait(uint64_t patience_ns) {
    sigset_t child = child_signal();
    struct timespec patience = {patience_ns / SECOND_NS, patience_ns % SECOND_NS};
    return sigtimedwait(&child, NULL, &patience) > 0;
}

bool seized_only_briefly_by(pid_t tracer) {
    struct proc_stat stat;
    return tracer == getpid() || !procfs_stat(tracer, 0, &stat) ||
           !strncmp(stat.name, "forktail-", 9);
}

bool seized_stop_is_our_doing(pid_t tid, int stop) {
    return stop >> 8 ? (stop & 0xff) == SIGTRAP : !(procfs_signals(tid).caught & SIGNAL_BIT(stop));
}

static void handle_child_signal(void) {
    struct sigaction action = {.sa_handler = on_child_signal, .sa_flags = signal_flags};
    sigaction(SIGCHLD, &action, NULL);
}

void seize_silently(bool is_on) {
    signal_flags = is_on ? SA_NOCLDSTOP : 0;
    handle_child_signal();
}

int seize(pid_t tid, void (*reap)(void)) {
    sigset_t child = child_signal();
    if (reap) {
        reaper = reap;
        handle_child_signal();
        sigprocmask(SIG_UNBLOCK, &child, NULL);
    }
    int error = ptrace(PTRACE_SEIZE, tid, 0, 0) ? errno : 0;
    if (reap)
        sigprocmask(SIG_BLOCK, &child, NULL);
    return error;
}
