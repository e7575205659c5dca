/* System calls, without libc: they leave errno alone and are no cancellation points. Each is first
 * tried against the program's seccomp filters, and fails with EPERM where it would not be allowed.
 * All are safe anywhere. */
#pragma once

#include <errno.h>
#include <sys/syscall.h>

#include "compiler.h"

#define EXPORT __attribute__((visibility("default")))

#define SECOND_NS 1000000000ull

extern size_t page_size;

/* Returns the result, or -errno. Missing arguments are zero. */
#define SYS(name, ...) SYS_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(number, a, b, c, d, e, f, ...) \
    sys_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

long sys_call(long number, long a, long b, long c, long d, long e, long f);

static inline bool sys_failed(long result) {
    return (unsigned long)result > -4096ul;
}

uint64_t sys_now_ns(void);
void sys_sleep_us(long microseconds);
int sys_open(const char *path);

/* The soft limit, or UINT64_MAX. */
uint64_t sys_limit(int resource);

/* Whether the eight bytes at `address` can be read, asked of the kernel so that nothing faults. */
bool sys_readable(uintptr_t address);

/* Blocks every signal and returns the mask to put back. */
uint64_t sys_block_signals(void);
void sys_set_signal_mask(uint64_t mask);

/* A lock that cannot deadlock: taking it fails if this thread has it already (a signal handler), or
 * if the holder does not let go in time (it died in a fork, or is stopped). */
struct lock {
    uintptr_t holder;
};

bool lock_take(struct lock *lock, uint64_t patience_ns);

static inline void lock_release(struct lock *lock) {
    STORE(lock->holder, 0);
}
