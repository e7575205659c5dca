// Lost blocks that hold others. Those of `label` hang off two different ones.
#include <stdlib.h>

static void *volatile sink;

static void *body(void) {
    return calloc(1, 5000);
}
static void *label(void) {
    return calloc(1, 30000);
}

static void **request(void) {
    void **parts = calloc(1, 40);
    parts[0] = body();
    return parts;
}

static void **session(void) {
    return calloc(1, 56);
}

static void run(void) {
    void **roots[] = {request(), session()};
    for (int i = 0; i < 2; i++)
        roots[i][1] = label();
    sink = calloc(1, 900);
    sink = NULL;
}

int main(void) {
    run();
}
