#include "sys.h"

#include <fcntl.h>
#include <time.h>

#include "arch/stubs.h"
#include "sandbox.h"
#include "text.h"

/* A 32-bit kernel may be built with only these. Their numbers are the same everywhere. */
enum { CLOCK_GETTIME64 = 403, CLOCK_NANOSLEEP64 = 407 };

size_t page_size = 4096;

long sys_call(long number, long a, long b, long c, long d, long e, long f) {
    if (unlikely(PEEK(sandbox_doubt)))
        sandbox_resolve_doubt();
    if (unlikely(sandbox_active()) && !sandbox_allows(number, (long[]){a, b, c, d, e, f}))
        return -EPERM;
    return arch_syscall(number, a, b, c, d, e, f);
}

uint64_t sys_clock_ns(int clock) {
    struct sys_time now = {0};
    int64_t wide[2] = {0};
    if (SYS(clock_gettime, clock, &now) == -ENOSYS && ARCH_HAS_TIME64_NAMES &&
        sys_call(CLOCK_GETTIME64, clock, (long)wide, 0, 0, 0, 0) == 0)
        return wide[0] * SECOND_NS + wide[1];
    return now.seconds * SECOND_NS + now.nanoseconds;
}

uint64_t sys_now_ns(void) {
    return sys_clock_ns(CLOCK_MONOTONIC);
}

void sys_sleep_us(long microseconds) {
    struct sys_time pause = {.nanoseconds = microseconds * 1000};
    int64_t wide[2] = {0, pause.nanoseconds};
    if (SYS(nanosleep, &pause) == -ENOSYS && ARCH_HAS_TIME64_NAMES)
        sys_call(CLOCK_NANOSLEEP64, CLOCK_MONOTONIC, 0, (long)wide, 0, 0, 0);
}

int sys_open_as(const char *path, int access) {
    int flags = access | O_CLOEXEC | O_LARGEFILE, fd = SYS(openat, AT_FDCWD, path, flags);
    const char *name = fd == -ENOENT ? text_after(path, PROC_SELF) : NULL;
    if (!name)
        return fd;
    char older[64];
    struct text text = {older, sizeof older, 0};
    text_add(&text, "/proc/self/task/");
    text_add_number(&text, SYS(gettid));
    text_add(&text, name - 1);
    return SYS(openat, AT_FDCWD, older, flags);
}

int sys_open(const char *path) {
    return sys_open_as(path, O_RDONLY);
}

int sys_open_to_write(const char *path) {
    return sys_open_as(path, O_WRONLY);
}

long sys_map(const void *address, size_t size, int protection, int flags, int fd) {
    return sys_call(ARCH_NR_MMAP, (long)address, size, protection, flags, fd, 0);
}

long sys_read_at(int fd, void *bytes, size_t size, uintptr_t offset) {
    return sys_call(__NR_pread64, fd, (long)bytes, size, ARCH_FILE_OFFSET(offset));
}

long sys_write_at(int fd, const void *bytes, size_t size, uintptr_t offset) {
    return sys_call(__NR_pwrite64, fd, (long)bytes, size, ARCH_FILE_OFFSET(offset));
}

long sys_stat(const char *path, arch_stat *status, int flags) {
    return sys_call(ARCH_NR_FSTATAT, AT_FDCWD, (long)path, (long)status, flags, 0, 0);
}

uint32_t sys_user(void) {
    return sys_call(ARCH_NR_GETEUID, 0, 0, 0, 0, 0, 0);
}

/* i386 has the separate calls from Linux 4.3, and a filter may allow only either kind. */
long sys_socket_call(long number, enum socket_call call, const long a[5]) {
    long result = sys_call(number, a[0], a[1], a[2], a[3], a[4], 0);
    if (ARCH_SOCKETCALL && (result == -ENOSYS || result == -EPERM))
        result = sys_call(ARCH_SOCKETCALL, call, (long)a, 0, 0, 0, 0);
    return result;
}

uint64_t sys_limit(int resource) {
    uint64_t limits[2] = {UINT64_MAX};
    SYS(prlimit64, 0, resource, NULL, limits);
    return limits[0];
}

bool sys_readable(uintptr_t address) {
    /* The kernel copies the mask in before it looks at the (invalid) operation. */
    return SYS(rt_sigprocmask, -1, address, NULL, 8) == -EINVAL;
}

uint64_t sys_block_signals(void) {
    uint64_t all = ~0ull, before = SYS_MASK_UNCHANGED;
    SYS(rt_sigprocmask, SIG_SETMASK, &all, &before, 8);
    return before;
}

void sys_set_signal_mask(uint64_t mask) {
    if (mask != SYS_MASK_UNCHANGED)
        arch_syscall(__NR_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask, 0, 0);
}

long sys_action(int signal, const struct sys_action *wanted, struct sys_action *old) {
    return SYS(rt_sigaction, signal, wanted, old, sizeof wanted->mask);
}

long sys_handle_signal(int signal, sys_handler *handler, struct sys_action *old) {
    struct sys_action action = {
        handler, SA_SIGINFO | SYS_SA_RESTORER, arch_signal_return, {~0u, ~0u}};
    return sys_action(signal, &action, old);
}

bool lock_take(struct lock *lock, uint64_t patience_ns) {
    enum { SPINS = 200, PAUSE_US = 50 };
    uintptr_t self = arch_thread_pointer();
    for (uint64_t round = 0; round <= SPINS + patience_ns / (PAUSE_US * 1000); round++) {
        uintptr_t holder = PEEK(lock->holder);
        if (!holder && SWAP_IF(lock->holder, 0, self))
            return true;
        if (holder == self)
            return false;
        if (round > SPINS)
            sys_sleep_us(PAUSE_US);
    }
    return false;
}
