/* Programs that would notice a careless tracer. Each says "ready" and waits for input first. */
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/wait.h>

#include "work.h"

static volatile sig_atomic_t received, out_of_order;

/* Most of the time goes on the way into these calls and out, which is where a stop does harm. */
static void calls(void) {
    int poll = epoll_create1(0), semaphore = semget(IPC_PRIVATE, 1, 0600), interrupted = 0;
    const struct timespec moment = {0, 1000};
    sigset_t none;
    sigemptyset(&none);
    CHECK(poll >= 0 && semaphore >= 0);
#define COUNT(call) (interrupted += (call) < 0 && errno == EINTR)
    FOR_CPU_MS(100) {
        for (int i = 0; i < 20; i++) {
            REPEAT(5000) STAY();
            COUNT(nanosleep(&moment, NULL));
            COUNT(sigtimedwait(&none, NULL, &moment));
            COUNT(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &moment));
        }
        COUNT(epoll_wait(poll, &(struct epoll_event){0}, 1, 1));
    }
    semctl(semaphore, 0, IPC_RMID);
    printf("%d interrupted\n", interrupted);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    out_of_order += info->si_code != SI_QUEUE || info->si_value.sival_int != received;
    received++;
}

/* Real-time signals are queued, so each must come exactly once, in order and with its value. */
static void signals(void) {
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    int sent = 0;
    FOR_CPU_MS(200) {
        for (int i = 0; i < 100; i++)
            CHECK(!sigqueue(getpid(), SIGRTMIN, (union sigval){sent++}));
    }
    printf("%d lost, %d out of order\n", sent - received, out_of_order);
}

/* The child is stopped and continued while it runs, and each change must be reported once. */
static void jobs(void) {
    pid_t child = fork();
    while (!child)
        STAY();
    int wrong = 0, status;
    for (int i = 0; i < 60; i++) {
        usleep(2000);
        kill(child, SIGSTOP);
        wrong += waitpid(child, &status, WUNTRACED) != child || WSTOPSIG(status) != SIGSTOP;
        clockid_t clock;
        clock_getcpuclockid(child, &clock);
        long long before = cpu_us(clock);
        usleep(i % 20 ? 0 : 10000);
        wrong += cpu_us(clock) - before > 5000;
        kill(child, SIGCONT);
        wrong += waitpid(child, &status, WCONTINUED) != child || !WIFCONTINUED(status);
    }
    kill(child, SIGTERM);
    wrong += waitpid(child, &status, WUNTRACED) != child || WTERMSIG(status) != SIGTERM;
    printf("%d wrong\n", wrong);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    await_input();
    (*argv[1] == 'c' ? calls : *argv[1] == 's' ? signals : jobs)();
    return 0;
}
