/* Work is measured in CPU time, so that a busy machine changes no result. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
/* After a call, this keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), _exit(99)))

/* The kernel copies no stack for a sample if the stack pointer is in a page that was never touched.
 * Where the stack starts is random, so in one run of fifty that would be a leaf function's lot. */
__attribute__((constructor)) static void touch_the_stack(void) {
    volatile char room[16 << 10];
    for (size_t i = 0; i < sizeof room; i += 256)
        room[i] = 0;
}

static inline long long cpu_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000ll + now.tv_nsec / 1000;
}

/* Repeats the next statement until this thread has used so much more CPU time. */
#define FOR_CPU_MS(ms)                                                     \
    for (long long end_ = cpu_us(CLOCK_THREAD_CPUTIME_ID) + (ms) * 1000ll; \
         cpu_us(CLOCK_THREAD_CPUTIME_ID) < end_;)

#define REPEAT(count) for (volatile long i_ = 0; i_ < (count); i_++)
#define SPIN(ms) FOR_CPU_MS(ms) REPEAT(100000) STAY()

/* Not dprintf: a child that another thread forks meanwhile would print the line again at exit. */
static inline void say(const char *line) {
    struct iovec parts[] = {{(char *)line, strlen(line)}, {(char *)"\n", 1}};
    CHECK(writev(STDOUT_FILENO, parts, 2) > 0);
}

/* Says "ready", and goes on at a byte of input or its end. */
static inline void await_input(void) {
    say("ready");
    char byte;
    CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}
