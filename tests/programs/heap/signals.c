/* The handler and the loop use different size classes of glibc's thread cache, which makes malloc
 * safe to interrupt here. Prints how many blocks each made. */
#include <signal.h>
#include <sys/time.h>

#include "common.h"

static volatile long handled;

static void on_timer(int signal) {
    (void)signal;
    free(use(malloc(701)));
    handled++;
}

static void on_request(int signal) {
    (void)signal;
    lose(703);
}

APART long interrupted(void) {
    long made = 0;
    for (; handled < 300; made++)
        free(use(malloc(33)));
    return made;
}

int main(int argc, char **argv) {
    int flags = argc > 1 && !strcmp(argv[1], "alternate") ? SA_ONSTACK : 0;
    stack_t stack = {.ss_sp = map(1 << 16), .ss_size = 1 << 16};
    CHECK(sigaltstack(&stack, NULL) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = flags}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_request, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
    memset(stack.ss_sp, 0, stack.ss_size);
    free(use(malloc(700)));
    free(use(malloc(32 + 2)));
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    long made = interrupted();
    signal(SIGALRM, SIG_IGN);
    printf("%ld %ld\n", made, handled);
}
