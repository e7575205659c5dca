/* A thread in each state that a hung program may show, and a child. */
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "work.h"

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static int silent[2];
static volatile int is_looping;

KEPT static void take_both(pthread_mutex_t *first, pthread_mutex_t *second) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold_one);
    dprintf(STDOUT_FILENO, "ready\n");
    pthread_mutex_lock(second);
    STAY();
}

KEPT static void deposit(void) {
    take_both(&accounts, &ledger);
    STAY();
}

KEPT static void audit(void) {
    take_both(&ledger, &accounts);
    STAY();
}

KEPT static void read_request(void) {
    char request[300];
    say("ready");
    CHECK(read(silent[0], request, sizeof request) > 0);
}

KEPT static void poll_clients(void) {
    say("ready");
    poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, -1);
    STAY();
}

/* A leaf keeps its locals below the stack pointer, and the next function does not. */
KEPT static void loop_forever(void) {
    for (volatile int turns = 0; turns >= 0;)
        is_looping = turns = 1;
}

KEPT static void compute(void) {
    volatile char room[64];
    room[0] = 0;
    say("ready");
    loop_forever();
    (void)room[0];
}

static const struct task {
    const char *name;
    void (*run)(void);
} tasks[] = {{"deposit", deposit},
             {"audit", audit},
             {"reader", read_request},
             {"poller", poll_clients},
             {"computer", compute}};

KEPT static void *serve(void *task) {
    prctl(PR_SET_NAME, ((struct task *)task)->name);
    ((struct task *)task)->run();
    return NULL;
}

int main(void) {
    CHECK(!pipe(silent));
    if (!fork()) {
        close(silent[1]); /* so that it ends with its parent */
        prctl(PR_SET_NAME, "child");
        read_request();
    }
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_t thread;
    for (size_t i = 0; i < sizeof tasks / sizeof *tasks; i++)
        pthread_create(&thread, NULL, serve, (void *)&tasks[i]);
    while (!is_looping) /* it may lose the CPU between its "ready" and the loop */
        usleep(1000);
    await_input();
    return 0;
}
