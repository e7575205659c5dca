/* Names each signal that it gets, and ends at SIGRTMIN, which comes after all the ordinary ones. */
#include <signal.h>
#include <string.h>

#include "check.h"

int main(void) {
    sigset_t wanted;
    sigfillset(&wanted);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    dprintf(1, "%d\n", getpid());
    for (int number; (number = sigwaitinfo(&wanted, NULL)) != SIGRTMIN;)
        if (number > 0)
            dprintf(1, "%s\n", number > SIGRTMIN ? "RT" : sigabbrev_np(number));
}
