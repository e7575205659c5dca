/* The main thread holds a mutex and stderr's lock, and makes calls that a stop would cut short,
 * until its input ends. Then it exits, with both locks and their waiters still there. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;

static void *want(void *unused) {
    pthread_mutex_lock(&busy);
    return unused;
}

static void *want_stream(void *unused) {
    flockfile(stderr);
    return unused;
}

static void draw(void) {
    static char bytes[1 << 20];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        exit(7);
}

int main(void) {
    pthread_t thread;
    pthread_mutex_lock(&busy);
    flockfile(stderr);
    pthread_create(&thread, NULL, want, NULL);
    pthread_create(&thread, NULL, want_stream, NULL);
    while (!poll(&(struct pollfd){0, POLLIN, 0}, 1, 0))
        draw();
    return 0;
}
