/* System calls, without libc: they leave errno alone and are no cancellation points. Each is first
 * tried against the program's seccomp filters, and fails with EPERM where it would not be allowed.
 * All are safe anywhere. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdarg.h>

#include "arch.h"

#define EXPORT __attribute__((visibility("default")))

#define SECOND_NS 1000000000ull

extern size_t page_size;

/* Returns the result, or -errno. Missing arguments are zero. */
#define SYS(name, ...) SYS_PADDED(__NR_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(number, a, b, c, d, e, f, ...) \
    sys_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

long sys_call(long number, long a, long b, long c, long d, long e, long f);

/* In a stand-in for libc's `syscall`: declares the five arguments after `number`. */
#define SYSCALL_ARGUMENTS(number, a, b, c, d, e)                                 \
    va_list rest;                                                                \
    va_start(rest, number);                                                      \
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long); \
    long d = va_arg(rest, long), e = va_arg(rest, long);                         \
    va_end(rest)

static inline bool sys_failed(long result) {
    return (unsigned long)result > -4096ul;
}

/* The kernel's first timespec. Its range is ample for the monotonic clock and for pauses. */
struct sys_time {
    long seconds, nanoseconds;
};

uint64_t sys_clock_ns(int clock);
/* For durations. A time that goes into the recording comes from image/clock.h. */
uint64_t sys_now_ns(void);
void sys_sleep_us(long microseconds);

/* `self` would be empty once the main thread has exited. These two open such a path even before
 * Linux 3.17, which lacks the link. */
#define PROC_SELF "/proc/thread-self/"
int sys_open_as(const char *path, int flags);
int sys_open(const char *path);
int sys_open_to_write(const char *path);

/* The calls whose number or arguments depend on the architecture. A file is mapped from its start.
 */
long sys_map(const void *address, size_t size, int protection, int flags, int fd);
long sys_read_at(int fd, void *bytes, size_t size, uintptr_t offset);
long sys_write_at(int fd, const void *bytes, size_t size, uintptr_t offset);
long sys_stat(const char *path, arch_stat *status, int flags);
uint32_t sys_user(void);

enum socket_call { SOCKET_socket = 1, SOCKET_connect = 3, SOCKET_getsockopt = 15, SOCKET_sendmsg };
#define SYS_SOCKET_CALL(name, ...) \
    sys_socket_call(__NR_##name, SOCKET_##name, (long[5]){__VA_ARGS__})
long sys_socket_call(long number, enum socket_call call, const long arguments[5]);

/* The soft limit, or UINT64_MAX. */
uint64_t sys_limit(int resource);

/* Whether the eight bytes at `address` can be read, asked of the kernel so that nothing faults. */
bool sys_readable(uintptr_t address);

/* Blocks every signal and returns the mask to put back. */
uint64_t sys_block_signals(void);

/* No thread has this mask. */
#define SYS_MASK_UNCHANGED UINT64_MAX

/* Puts back a mask that the agent has changed. It asks no filter: the kernel has just allowed the
 * same call, and one that came to light meanwhile would leave the signals blocked for good. */
void sys_set_signal_mask(uint64_t mask);

typedef void sys_handler(int, siginfo_t *, void *);

/* The kernel's own struct sigaction. */
#define SYS_SA_RESTORER 0x04000000
struct sys_action {
    sys_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint32_t mask[2];
};

long sys_action(int signal, const struct sys_action *wanted, struct sys_action *old);

/* The handler runs with every signal blocked. `old` may be NULL. */
long sys_handle_signal(int signal, sys_handler *handler, struct sys_action *old);

/* A lock that cannot deadlock: taking it fails if this thread has it already (a signal handler), or
 * if the holder does not let go in time (it died in a fork, or is stopped). */
struct lock {
    uintptr_t holder;
};

bool lock_take(struct lock *lock, uint64_t patience_ns);

static inline void lock_release(struct lock *lock) {
    STORE(lock->holder, 0);
}
