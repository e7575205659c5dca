/* unloading PROVIDER: opens and closes it 50 times, while three threads fire its event. */
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "lttng/shop.h"

static int linger(void) {
    return usleep(200);
}

static void *fire(void *unused) {
    for (;; usleep(50))
        lttng_ust_tracepoint(shop, during, linger);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, fire, NULL);
    for (int i = 0; i < 50; i++) {
        void *provider = dlopen(argv[argc - 1], RTLD_NOW);
        if (!provider)
            return 1;
        lttng_ust_tracepoint(shop, tick, i);
        usleep(500);
        dlclose(provider);
        lttng_ust_tracepoint(shop, tick, -1);
    }
}
