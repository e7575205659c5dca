/* Usage: MODE DEPTH. Recursions that allocate at every level, so that each level is a site. */
#include <stdbool.h>

#include "common.h"

#define THREADS 4

static void *kept;
static int depth;
static pthread_barrier_t step;
static bool in_step;

/* Which of two calls it goes on by is drawn from `path`, so no stretch of a stack repeats. */
APART void wind(int left, uint32_t path, size_t size) {
    if (!left)
        return;
    free(use(malloc(size)));
    if (in_step && left % 16 == 0)
        pthread_barrier_wait(&step);
    path *= 1664525;
    if (path >> 31)
        wind(left - 1, path, size), use(&step);
    else
        wind(left - 1, path, size), use(&depth);
}

APART void straight(void) {
    wind(depth, 0, 1001);
}

APART void winding(void) {
    wind(depth, 1, 1001);
}

APART void *wind_in_thread(void *number) {
    wind(depth, 2 * (uintptr_t)number + 1, 1001 + (uintptr_t)number);
    return NULL;
}

/* The threads' sites reach the log mixed. */
APART void threads(void) {
    pthread_t started[THREADS];
    in_step = pthread_barrier_init(&step, NULL, THREADS) == 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        started[i] = start(wind_in_thread, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(started[i], NULL);
}

APART void dive(int left, size_t size) {
    if (left)
        dive(left - 1, size), use(&depth);
    else
        free(use(malloc(size)));
}

/* One thread goes down two recursions by turns, a level further each time. */
APART void turns(void) {
    for (int level = 0; level < depth; level++) {
        dive(level, 1001);
        dive(level, 1002);
    }
}

APART void again(void) {
    for (volatile int pass = 0; pass < 3; pass++)
        dive(depth, 1001);
}

/* The child has a log of its own, so it can build on none of its parent's records. */
APART void forked(void) {
    for (int pass = 0; pass < 2; pass++) {
        int status, pid = pass ? fork() : 0;
        if (pid)
            CHECK(waitpid(pid, &status, 0) == pid && status == 0);
        else
            winding();
    }
}

int main(int argc, char **argv) {
    use(kept = malloc(1)); /* so that the exit has a scan, which notes the peak RSS */
    depth = atoi(argv[2]);
    MODE(straight);
    MODE(winding);
    MODE(threads);
    MODE(turns);
    MODE(again);
    MODE(forked);
    return 2;
}
