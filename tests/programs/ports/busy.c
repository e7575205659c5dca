/* busy [SECONDS]: two threads that each use so much CPU time, partly in libc. With 0, it blocks. */
#include <time.h>

#include "heap/common.h"

static double seconds = 0.5;

APART int compare(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

APART void spin(void) {
    struct timespec used = {0};
    for (int numbers[2000]; used.tv_sec + used.tv_nsec / 1e9 < seconds;) {
        for (int i = 0; i < 2000; i++)
            numbers[i] = i * 7919 % 2003;
        qsort(use(numbers), 2000, sizeof *numbers, compare);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

APART void *in_thread(void *unused) {
    spin();
    use(NULL);
    return unused;
}

APART void block(void) {
    for (;;)
        pause();
}

int main(int argc, char **argv) {
    if (argc > 1 && !(seconds = atof(argv[1])))
        block();
    pthread_t thread = start(in_thread, NULL);
    spin();
    return pthread_join(thread, NULL);
}
