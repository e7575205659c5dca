/* A library that handles SIGTERM, and then does what would have been done without it. */
#include <signal.h>
#include <stddef.h>

static struct sigaction earlier;

static void handle(int number, siginfo_t *info, void *context) {
    if (earlier.sa_handler != SIG_DFL) {
        earlier.sa_sigaction(number, info, context);
        return;
    }
    signal(number, SIG_DFL);
    raise(number);
}

void take_over(void) {
    sigaction(SIGTERM, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO},
              &earlier);
}
