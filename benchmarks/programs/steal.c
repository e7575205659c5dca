/* steal SECONDS KIB: reads the clock in a loop below KIB of stack, and prints the share of the time
 * that went in interruptions of under 200 us. Longer ones are other processes', or the host's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    char stack[atol(argv[2]) * 1024 + 1];
    memset(stack, 1, sizeof stack);
    __asm__ volatile("" : : "r"(stack) : "memory");
    long worked = 0, stolen = 0;
    for (long last = now_ns(), now; worked < atof(argv[1]) * 1e9; last = now) {
        long step = (now = now_ns()) - last;
        if (step < 1000)
            worked += step;
        else if (step < 200000)
            stolen += step;
    }
    printf("stolen %f\n", (double)stolen / worked);
    return 0;
}
