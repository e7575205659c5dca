/* The functions that the collector would otherwise ask for in a version that glibc 2.17 lacks.
 * The linker sends its calls of each name in a SAME or an OWN here. For 64-bit machines only. */
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define OLDEST "GLIBC_2.2.5"
#else
#define OLDEST "GLIBC_2.17"
#endif

#define OLD(name, ...)           \
    int old_##name(__VA_ARGS__); \
    __asm__(".symver old_" #name "," #name "@" OLDEST)
#define OWN(name, ...) int __wrap_##name(__VA_ARGS__)
#define SAME(name, arguments, ...)   \
    OLD(name, __VA_ARGS__);          \
    OWN(name, __VA_ARGS__) {         \
        return old_##name arguments; \
    }

/* These got a new version only because they moved from libpthread to libc. */
SAME(pthread_create, (thread, with, run, argument), pthread_t *thread, const pthread_attr_t *with,
     void *(*run)(void *), void *argument)
SAME(pthread_join, (thread, result), pthread_t thread, void **result)
SAME(pthread_attr_setstacksize, (attributes, size), pthread_attr_t *attributes, size_t size)

/* The versions differ only under GLOB_ALTDIRFUNC, and in whether a dangling link matches. */
SAME(glob64, (pattern, flags, on_error, found), const char *pattern, int flags,
     int (*on_error)(const char *, int), glob64_t *found)

OLD(fcntl, int, int, ...);

OWN(fcntl64, int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    return old_fcntl(fd, command, argument);
}

/* Before 2.33 these were not in the shared library. The kernel's struct is the same as libc's. */
OWN(fstatat64, int folder, const char *path, struct stat64 *status, int flags) {
    return syscall(SYS_newfstatat, folder, path, status, flags);
}

OWN(stat64, const char *path, struct stat64 *status) {
    return __wrap_fstatat64(AT_FDCWD, path, status, 0);
}

OWN(lstat64, const char *path, struct stat64 *status) {
    return __wrap_fstatat64(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

OWN(fstat64, int fd, struct stat64 *status) {
    return syscall(SYS_fstat, fd, status);
}

/* From 2.34 the start-up code leaves the constructors to libc, and an older libc leaves them to it.
 */
typedef void constructor(int, char **, char **);
extern constructor *__init_array_start[], *__init_array_end[];

static void construct(int count, char **words, char **environment) {
    for (constructor **each = __init_array_start; each != __init_array_end; each++)
        (*each)(count, words, environment);
}

OLD(__libc_start_main, void *, int, char **, constructor *, void *, void *, void *);

OWN(__libc_start_main, void *entry, int count, char **words, void *init, void *fini,
    void *loader_fini, void *stack_end) {
    (void)init;
    return old___libc_start_main(entry, count, words, construct, fini, loader_fini, stack_end);
}
