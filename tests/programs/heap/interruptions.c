/* Handlers that run at awkward moments, or never return. */
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

#include "common.h"

static sigjmp_buf timed_out;
static volatile int jumps;

static void jump(int signal) {
    (void)signal;
    jumps++;
    siglongjmp(timed_out, 1);
}

/* A jump out of glibc's thread cache can lose a block, but leaves the heap sound. */
static void jumping(void) {
    free(use(malloc(33)));
    signal(SIGALRM, jump);
    sigsetjmp(timed_out, 1);
    if (jumps < 100) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 300}}, NULL);
        for (;;)
            free(use(malloc(33)));
    }
    lose(1001);
}

static volatile int handled;

static void allocate(int signal) {
    (void)signal;
    lose(2001);
    handled = 1;
}

/* On one CPU the signal is there before fork has returned in the child. */
static void signalled_at_birth(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    signal(SIGUSR1, allocate);
    for (int i = 0; i < 5; i++) {
        int status, child = fork();
        if (child == 0) {
            while (!handled)
                usleep(200);
            lose(2002);
            return;
        }
        CHECK(kill(child, SIGUSR1) == 0 && waitpid(child, &status, 0) == child && status == 0);
    }
}

static volatile int forks, is_child;
static const struct itimerval soon = {.it_value = {0, 100}};

static void fork_and_return(int signal) {
    (void)signal;
    int status, child = _Fork();
    if (child == 0) {
        is_child = 1;
        free(use(malloc(701)));
        return;
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    if (++forks < 20)
        setitimer(ITIMER_REAL, &soon, NULL);
}

/* Each path is a new stack, so that the signal mostly finds the agent making a site. */
APART void descend(unsigned path, int depth) {
    if (!depth) {
        free(use(malloc(33)));
    } else if (path & 1) {
        descend(path / 2, depth - 1);
        use(NULL);
    } else {
        descend(path / 2, depth - 1);
        use(&path);
    }
}

static void forking(void) {
    free(use(malloc(701)));
    descend(0, 0);
    signal(SIGALRM, fork_and_return);
    setitimer(ITIMER_REAL, &soon, NULL);
    for (unsigned path = 0; forks < 20 && !is_child; path++)
        descend(path, 16);
    if (is_child)
        lose(2001);
}

int main(int argc, char **argv) {
    MODE(jumping);
    MODE(signalled_at_birth);
    MODE(forking);
    return 2;
}
