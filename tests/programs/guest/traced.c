/* Two threads fire events, each with the time that the kernel's clock gave just before. */
#include <forktail.h>
#include <pthread.h>
#include <time.h>

static void *fire(void *name) {
    for (int i = 0; i < 100; i++) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        FORKTAIL_EVENT(guest, tick, FT_I32(i, i), FT_STR(name, name),
                       FT_I64(ns, now.tv_sec * 1000000000 + now.tv_nsec));
    }
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, fire, "thread");
    fire("main");
    return pthread_join(thread, NULL);
}
