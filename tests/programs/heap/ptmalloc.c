/* What glibc's own malloc.o needs of the rest of libc.a, so that a dynamic executable can have a
 * private ptmalloc. It has no tunables, and a lock is waited for by yielding. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)
__thread int __libc_errno;
int __libc_enable_secure;
char __libc_single_threaded;
size_t _dl_pagesize;
void *__curbrk;

#define CALL(name, number)                                      \
    long name(long a, long b, long c, long d, long e, long f) { \
        return syscall(number, a, b, c, d, e, f);               \
    }
#define FAIL(name)    \
    long name(void) { \
        return -1;    \
    }

CALL(__mmap, SYS_mmap)
CALL(__munmap, SYS_munmap)
CALL(__mremap, SYS_mremap)
CALL(__mprotect, SYS_mprotect)
CALL(__madvise, SYS_madvise)
CALL(__getrandom, SYS_getrandom)
CALL(__clock_gettime, SYS_clock_gettime)
FAIL(private_fprintf)
FAIL(_IO_fputs)
FAIL(__open_nocancel)
FAIL(__read_nocancel)
FAIL(__close_nocancel)
FAIL(__malloc_default_thp_pagesize)
FAIL(__malloc_hugepage_config)
FAIL(__malloc_thp_mode)
FAIL(__lll_lock_wake_private)

/* It is first called as malloc sets itself up. */
void __tunable_get_val(void) {
    _dl_pagesize = getpagesize();
}

void *__sbrk(long change) {
    char *end = (char *)syscall(SYS_brk, 0);
    return (char *)syscall(SYS_brk, end + change) == end + change ? end : (void *)-1;
}

void *private_memset(void *place, int byte, size_t size) {
    return memset(place, byte, size);
}

int __get_nprocs(void) {
    return 2;
}

void __lll_lock_wait_private(int *lock) {
    while (__atomic_exchange_n(lock, 2, __ATOMIC_ACQUIRE))
        sched_yield();
}

void __libc_message(void) {
    abort();
}
