/* phases ROUNDS MILLISECONDS: spins in two functions by turns. Events say what the clock read. */
#include <time.h>

#include "common.h"

static uint64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void spin(uint64_t ns) {
    for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + ns; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
}

static void left(uint64_t ns) {
    spin(ns);
}

static void right(uint64_t ns) {
    spin(ns);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    uint64_t ns = atoi(argv[2]) * 1000000ull;
    for (int i = 0; i < 2 * atoi(argv[1]); i++) {
        FORKTAIL_SPAN(app, phase, FT_STR(name, i % 2 ? "right" : "left"),
                      FT_U64(clock, now(CLOCK_MONOTONIC)));
        FORKTAIL_EVENT(app, inside, FT_U64(clock, now(CLOCK_MONOTONIC)));
        (i % 2 ? right : left)(ns);
    }
    FORKTAIL_EVENT(app, last, FT_U64(clock, now(CLOCK_MONOTONIC)));
}
