/* The main thread spins. At a line of input, another starts a thread that waits for a second line,
 * or with an argument, clones a process that does. It prints how often that wait was interrupted.
 * At SIGUSR1 a third thread execs, and at SIGUSR2 it exits. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "processes/check.h"

static sigset_t ignored, orders;

static int wait_for_input(void *unused) {
    (void)unused;
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0), interruptions = 0;
    CHECK(!epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event));
    pthread_sigmask(SIG_UNBLOCK, &ignored, NULL);
    while (epoll_wait(poller, &event, 1, -1) < 0)
        interruptions++;
    dprintf(1, "%d\n", interruptions);
    return 0;
}

static void *be_newborn(void *unused) {
    wait_for_input(unused);
    return unused;
}

static void *hire(void *clones) {
    static _Alignas(16) char stack[1 << 16];
    pthread_t thread;
    int status;
    CHECK(read(0, &(char){0}, 1) == 1);
    if (clones)
        CHECK(waitpid(clone(wait_for_input, stack + sizeof stack, 0, NULL), &status, __WALL) > 0 &&
              !status);
    else
        CHECK(!pthread_create(&thread, NULL, be_newborn, NULL) && !pthread_join(thread, NULL));
    _exit(0);
}

static void *obey(void *unused) {
    int order;
    CHECK(!sigwait(&orders, &order));
    if (order == SIGUSR1)
        execlp("echo", "echo", "execed", NULL);
    _exit(7);
    return unused;
}

int main(int count, char **arguments) {
    pthread_t thread;
    sigaddset(&ignored, SIGWINCH);
    sigaddset(&orders, SIGUSR1);
    sigaddset(&orders, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &orders, NULL);
    pthread_sigmask(SIG_BLOCK, &ignored, NULL); /* so that only the newborn can be woken */
    CHECK(!pthread_create(&thread, NULL, hire, count > 1 ? arguments : NULL));
    CHECK(!pthread_create(&thread, NULL, obey, NULL));
    pthread_sigmask(SIG_UNBLOCK, &ignored, NULL);
    dprintf(1, "%d\n", getpid());
    for (;;)
        ;
}
