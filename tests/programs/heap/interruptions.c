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

int main(int argc, char **argv) {
    MODE(jumping);
    return 2;
}
