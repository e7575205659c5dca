/* Acts as a container's pid 1. It loses 101 bytes, says its pid, and then exits with 3:
 *
 *   reap      once it has no children left
 *   serve     at SIGTERM
 *   threads   while a thread would crash it, given 20 ms after the exit handlers */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "check.h"

void *volatile sink;
static volatile int is_exiting;

static void lose_block(void) {
    sink = malloc(101);
    sink = NULL;
}

static void note_exit(void) {
    is_exiting = 1;
}

static void *outstay(void *unused) {
    for (int rounds = 0; rounds < 20; rounds += is_exiting)
        usleep(1000);
    _exit(9);
    return unused;
}

int main(int argc, char **argv) {
    sigset_t term;
    pthread_t thread;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    lose_block();
    dprintf(1, "%d\n", getpid());
    CHECK(argc == 2);
    if (!strcmp(argv[1], "reap")) {
        pid_t child = fork();
        if (!child)
            _exit(0);
        CHECK(wait(NULL) == child && wait(NULL) < 0);
    } else if (!strcmp(argv[1], "serve")) {
        sigwaitinfo(&term, NULL);
    } else {
        CHECK(!atexit(note_exit) && !pthread_create(&thread, NULL, outstay, NULL));
    }
    printf("buffered\n");
    return 3;
}
