/* Named threads, each with a function and events of its own. The argument is the size of a pool. */
#include <forktail.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define MOST 64

static inline __attribute__((always_inline)) void spin(long milliseconds) {
    struct timespec used;
    do {
        for (volatile int i = 0; i < 200000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds);
}

static void *parse(void *name) {
    pthread_setname_np(pthread_self(), name);
    FORKTAIL_SPAN(crew, parse);
    spin(150);
    return NULL;
}

static void *flush(void *name) {
    pthread_setname_np(pthread_self(), name);
    spin(80);
    for (int i = 0; i < 3; i++)
        FORKTAIL_LOG(info, crew, flushed, FT_I32(part, i));
    return NULL;
}

static void *work(void *name) {
    pthread_setname_np(pthread_self(), name);
    spin(40);
    FORKTAIL_LOG(info, crew, worked, FT_I32(part, 0));
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST];
    int count = 2 + (argc > 1 ? atoi(argv[1]) : 2);
    pthread_create(&threads[0], NULL, parse, "parser");
    pthread_create(&threads[1], NULL, flush, "flusher");
    for (int i = 2; i < count; i++)
        pthread_create(&threads[i], NULL, work, "pool");
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
