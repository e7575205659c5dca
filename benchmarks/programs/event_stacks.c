/* event_stacks deep|varied|coroutine|handler COUNT: fires COUNT events of two integers from that
 * sort of stack. Prints the nanoseconds of its own CPU time that one took. */
#include <forktail.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define LEVELS 25
#define PATHS 4096
#define APART __attribute__((noinline))
#define NO_TAIL_CALL(mark) __asm__ volatile("# " mark::: "memory")

static int count, burst;

static APART void fire(void) {
    for (int i = 0; i < burst; i++)
        FORKTAIL_EVENT(bench, tick, FT_I32(i, i), FT_I32(count, count));
}

/* Each bit of `path` picks one of two calls. */
static APART void descend(int levels, int path) {
    if (levels == 1) {
        fire();
        NO_TAIL_CALL("last");
    } else if (path % 2) {
        descend(levels - 1, path / 2);
        NO_TAIL_CALL("odd");
    } else {
        descend(levels - 1, path / 2);
        NO_TAIL_CALL("even");
    }
}

static void on_signal(int number) {
    (void)number;
    fire();
}

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv) {
    static char stack[64 << 10];
    static ucontext_t back, coroutine;
    if (argc != 3)
        return 2;
    burst = count = atoi(argv[2]);
    double began = cpu_ns();
    if (!strcmp(argv[1], "deep")) {
        descend(LEVELS, 0);
    } else if (!strcmp(argv[1], "varied")) {
        burst = 1;
        for (int i = 0; i < count; i++)
            descend(LEVELS, i % PATHS);
    } else if (!strcmp(argv[1], "handler")) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
    } else {
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        coroutine.uc_link = &back;
        makecontext(&coroutine, fire, 0);
        swapcontext(&back, &coroutine);
    }
    printf("each %f\n", (cpu_ns() - began) / count);
}
