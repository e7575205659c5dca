/* ticks THREADS COUNT: each thread fires COUNT events of two integers. Prints the nanoseconds of
 * its own CPU time that one took. With -DLTTNG the events are LTTng's. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng/ticks.h"
#define TICK(i) lttng_ust_tracepoint(bench, tick, i, count)
#else
#include <forktail.h>
#define TICK(number) FORKTAIL_EVENT(bench, tick, FT_I32(i, number), FT_I32(count, count))
#endif

static int count;

static void *fire(void *spent) {
    struct timespec begin, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &begin);
    for (int i = 0, limit = count; i < limit; i++) {
        TICK(i);
        __asm__ volatile("" ::: "memory"); /* keeps the loop where the event is compiled away */
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    *(double *)spent = (end.tv_sec - begin.tv_sec) * 1e9 + (end.tv_nsec - begin.tv_nsec);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    int threads = atoi(argv[1]);
    double spent[2] = {0, 0};
    pthread_t other;
    count = atoi(argv[2]);
    if (threads == 2 && pthread_create(&other, NULL, fire, &spent[1]))
        return 1;
    fire(&spent[0]);
    if (threads == 2)
        pthread_join(other, NULL);
    printf("each %f\n", (spent[0] + spent[1]) / threads / count);
}
