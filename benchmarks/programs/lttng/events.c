/* events COUNT: two threads emit that many events in all, like a small server. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "events.h"

#include <pthread.h>
#include <stdlib.h>

static void *emit(void *count) {
    static const char *const paths[] = {"/", "/index.html", "/api/v1/orders", "/static/app.js"};
    static const int sizes[] = {512, 64, 4096, 1, 1500, 9000};
    for (long i = 0; i < *(long *)count; i++) {
        if (i % 10 == 9)
            lttng_ust_tracepoint(bench, batch, sizes, i % 7);
        else if (i % 2)
            lttng_ust_tracepoint(bench, reply, i, i % 13 ? 200 : 404);
        else
            lttng_ust_tracepoint(bench, request, i, paths[i / 2 % 4]);
    }
    return NULL;
}

int main(int argc, char **argv) {
    long each = argc > 1 ? atol(argv[1]) / 2 : 0;
    pthread_t other;
    if (pthread_create(&other, NULL, emit, &each))
        return 1;
    emit(&each);
    return pthread_join(other, NULL);
}
