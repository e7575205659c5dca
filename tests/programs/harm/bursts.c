/* Works for about a millisecond at a time, between sleeps. With an argument, only works. */
#include <time.h>
#include <unistd.h>

volatile long total;

static long cpu_us(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

__attribute__((noinline)) void work(void) {
    for (long until = cpu_us() + 1000; cpu_us() < until;)
        for (int i = 0; i < 200000; i++)
            total += i;
}

int main(int argc, char **argv) {
    (void)argv;
    /* Enough that no one sample, which may stand for 80 ms, is a tenth of the time. */
    for (int i = 0; argc > 1 || i < 1500; i++) {
        work();
        if (argc == 1)
            usleep(4000);
    }
    return 0;
}
