/* stamps SECONDS: brackets events with readings of CLOCK_MONOTONIC, the CPU samples' clock. */
#include <forktail.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    uint64_t end = now() + atoi(argv[1]) * 1000000000ull;
    for (int round = 1; now() < end; round++) {
        for (int i = 0; i < 10; i++)
            FORKTAIL_EVENT(bench, stamp, FT_U64(before, now()));
        usleep(round % 1000 ? 1000 : 2000000); /* silences leave the clock's marks far apart */
    }
}
