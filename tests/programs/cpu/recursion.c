/* Usage: DEPTH. Works at every level of a recursion in which no stretch of a stack repeats. */
#include "work.h"

static volatile int lefts, rights;

KEPT static void wind(int left, unsigned path) {
    if (!left)
        return;
    for (long long end = cpu_us(CLOCK_THREAD_CPUTIME_ID) + 100;
         cpu_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        REPEAT(5000) STAY();
    path *= 1664525;
    if (path >> 31)
        wind(left - 1, path), lefts++;
    else
        wind(left - 1, path), rights++;
    if (left == 1)
        await_input();
}

int main(int argc, char **argv) {
    wind(atoi(argv[argc - 1]), 1);
    return 0;
}
