/* Serves each request in a child. It is instrumented for LTTng, and knows nothing of forktail. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "web.h"

#include <sys/wait.h>
#include <unistd.h>

static void serve(const char *path) {
    if (!strncmp(path, "/api/", 5))
        lttng_ust_tracepoint(web, request, path, 500);
    else
        lttng_ust_tracepoint(web, request, path, 200);
}

int main(void) {
    const char *paths[] = {"/", "/api/cart", "/about"};
    for (int i = 0; i < 3; i++) {
        if (!fork()) {
            serve(paths[i]);
            _exit(0);
        }
        wait(NULL);
    }
}
