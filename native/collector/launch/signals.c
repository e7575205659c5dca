#include "signals.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/options.h"
#include "base/own_processes.h"

/* How long to wait for the witness, and how much earlier its word may have come. */
#define DELAY_NS (50 * MILLISECOND_NS)
#define SAME_SIGNAL_NS (2 * SECOND_NS)
#define FIRST_QUEUED 32
#define WITNESS_NAME "ft-witness"

uint64_t signals_terminated_at, signals_interrupted_at;

static pid_t command, group;
static struct watch own_signals, testimony;
static uint64_t received_at[NSIG], witnessed_at[NSIG];
static bool from_stand_in[NSIG];
/* Real-time signals are queued, so there each one counts. */
static uint32_t received[NSIG], witnessed[NSIG];
static uint64_t stand_in_stopped_at;

static void note(uint64_t *times, uint32_t signal) {
    uint64_t now = now_ns();
    if (signal >= NSIG || signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ ||
        signal == SIGXCPU)
        return; /* these are about the collector itself */
    if (times == witnessed_at || !times[signal])
        times[signal] = now;
    (times == witnessed_at ? witnessed : received)[signal]++;
    struct sigaction inherited; /* as under nohup: it is passed on, but ends no recording */
    if (options.target == LAUNCH && !sigaction(signal, NULL, &inherited) &&
        inherited.sa_handler == SIG_IGN)
        return;
    if (signal == SIGTERM || signal == SIGHUP)
        signals_terminated_at = now;
    if (signal == SIGTERM || signal == SIGHUP || signal == SIGINT || signal == SIGQUIT)
        signals_interrupted_at = now;
}

static void on_signal(struct watch *watch, uint32_t events) {
    (void)events;
    struct signalfd_siginfo info;
    while (read(watch->fd, &info, sizeof info) == sizeof info) {
        note(received_at, info.ssi_signo);
        from_stand_in[info.ssi_signo % NSIG] |= (pid_t)info.ssi_pid == options.stand_in;
    }
}

static void on_testimony(struct watch *watch, uint32_t events) {
    (void)events;
    uint8_t signal;
    if (read(watch->fd, &signal, 1) == 1)
        note(witnessed_at, signal);
    else
        close(watch->fd);
}

/* It drops forktail's name, so that `pkill -f forktail` counts as a signal to forktail alone. */
static _Noreturn void be_witness(int fd, pid_t parent, char **argv) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, WITNESS_NAME);
    for (char **argument = argv; *argument; argument++)
        memset(*argument, 0, strlen(*argument));
    close_all_but(&fd, 1);
    sigset_t all;
    sigfillset(&all);
    while (getppid() == parent) {
        int signal = sigwaitinfo(&all, NULL);
        if (signal > 0 && write(fd, &(uint8_t){signal}, 1) < 0)
            break;
    }
    _exit(0);
}

void signals_init(pid_t pid, char **argv) {
    command = pid;
    group = getpgrp();
    int ends[2];
    pid_t self = getpid();
    if (command && !options.background && pipe2(ends, O_CLOEXEC) == 0) {
        /* With no exit signal it is invisible to waitpid, and not taken for a daemon. */
        if ((witness_pid = syscall(SYS_clone, 0, 0, 0, 0, 0)) == 0)
            be_witness(ends[1], self, argv);
        close(ends[1]);
        testimony = (struct watch){ends[0], on_testimony};
        loop_watch(&testimony);
    }
    sigset_t all;
    sigfillset(&all);
    own_signals = (struct watch){signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), on_signal};
    if (!loop_watch(&own_signals))
        fail(STATUS_CANNOT_RECORD, "cannot watch for signals");
}

void signals_deinit(void) {
    if (witness_pid > 0) {
        kill(witness_pid, SIGKILL);
        waitpid(witness_pid, NULL, __WALL);
    }
}

uint64_t signals_forward(void) {
    uint64_t now = now_ns(), next = NEVER;
    for (int signal = 1; signal < NSIG; signal++) {
        uint64_t at = received_at[signal];
        if (at && now < at + DELAY_NS) {
            next = MIN(next, at + DELAY_NS);
        } else if (at) {
            bool to_group = witnessed_at[signal] && witnessed_at[signal] + SAME_SIGNAL_NS > at;
            uint32_t had = to_group && getpgid(command) == group ? MAX(witnessed[signal], 1) : 0;
            uint32_t count = signal >= FIRST_QUEUED ? received[signal] : 1;
            for (; command && !options.background && count > had; count--)
                kill(command, signal);
            /* The stand-in passes each signal on once, so its next one is another. */
            if (from_stand_in[signal]) {
                witnessed[signal] -= signal >= FIRST_QUEUED
                                         ? MIN(witnessed[signal], received[signal])
                                         : witnessed[signal];
                witnessed_at[signal] = witnessed[signal] ? witnessed_at[signal] : 0;
            }
            received_at[signal] = received[signal] = from_stand_in[signal] = 0;
        }
    }
    return next;
}

void signals_mirror(bool stopped) {
    /* A stop may follow a stop: the kernel reports only the latest change. */
    if (options.stand_in != getppid() || !(stopped || stand_in_stopped_at))
        return;
    uint64_t now = now_ns();
    /* A stopped stand-in passes nothing on, so that time does not age the witness's word. */
    for (int signal = 1; stand_in_stopped_at && signal < NSIG; signal++)
        if (witnessed_at[signal])
            witnessed_at[signal] = MIN(witnessed_at[signal] + now - stand_in_stopped_at, now);
    stand_in_stopped_at = stopped ? now : 0;
    if (stopped)
        received_at[SIGCONT] = 0; /* it was meant for an earlier stop */
    else
        witnessed_at[SIGCONT] = now; /* the stand-in will pass this one back */
    kill(options.stand_in, stopped ? SIGSTOP : SIGCONT);
}

void signals_forget_command(void) {
    command = 0;
    signals_mirror(false);
}
