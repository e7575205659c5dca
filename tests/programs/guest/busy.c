/* Spends CPU time in known places. With "mix" it also waits, and fails if a wait is broken off;
 * with "block" it only waits, in several threads; with "forever" it only spins. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define APART static __attribute__((noinline, disable_tail_calls))

APART void leaf(void) {
    for (volatile int i = 0; i < 100000; i++)
        ;
}

APART void spin(long milliseconds) {
    for (clock_t end = clock() + milliseconds * 1000; clock() < end;)
        leaf();
}

APART void on_signal(int number) {
    spin(number ? 300 : 0);
}

APART void recurse(int depth) {
    char frame[200];
    __asm__ volatile("" : : "r"(frame) : "memory");
    depth ? recurse(depth - 1) : spin(300);
    if (!depth) /* a collector that is behind still has to read this stack */
        usleep(1500000);
}

APART void mix(void) {
    int poller = epoll_create1(0), turn = 0;
    struct epoll_event event;
    for (clock_t end = clock() + 2 * CLOCKS_PER_SEC; clock() < end;) {
        for (volatile int i = 0, rounds = ++turn % 8 ? 20000 : 2000000; i < rounds; i++)
            ;
        if (epoll_wait(poller, &event, 1, 1) != 0)
            exit(errno);
    }
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

APART void *block_on_lock(void *unused) {
    pthread_mutex_lock(&held);
    return unused;
}

/* The array makes its frame count from a register that /proc does not give. */
APART void *block_with_array(void *size) {
    char array[(size_t)size];
    __asm__ volatile("" : : "r"(array) : "memory");
    pause();
    return NULL;
}

APART void block(void) {
    pthread_t thread;
    pthread_mutex_lock(&held);
    pthread_create(&thread, NULL, block_on_lock, NULL);
    pthread_create(&thread, NULL, block_with_array, (void *)1000);
    sleep(1000);
}

int main(int argc, char **argv) {
    while (argc > 1 && !strcmp(argv[1], "forever"))
        spin(300);
    if (argc > 1) {
        strcmp(argv[1], "mix") ? block() : mix();
        return 0;
    }
    signal(SIGUSR1, on_signal);
    spin(300);
    raise(SIGUSR1);
    recurse(400);
    return 0;
}
