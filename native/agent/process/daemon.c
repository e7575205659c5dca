/* libc's daemon forks and exits from inside, where no hook sees it. Without perf events, the
 * collector might then take the tree for ended before the child has run. So this takes the same
 * steps as each libc, through the hooks. Its calls are the program's, and so go unchecked. */
#include <fcntl.h>
#include <unistd.h>

#include "elf/object.h"
#include "image/image.h"
#include "libc/libc.h"

#define FILE_TYPE 0170000
#define CHARACTER_DEVICE 0020000
#define NULL_DEVICE 0x103 /* major 1, minor 3 */
#define CALL(name, a, b, c) with_errno(arch_syscall(__NR_##name, (long)(a), (long)(b), c, 0, 0, 0))

static long with_errno(long result) {
    if (result < 0)
        errno = -result;
    return MAX(result, -1);
}

/* Returns true in the child, and false if there is none. */
static bool leave_parent(void) {
    pid_t child = fork();
    if (child > 0)
        _exit(0);
    return !child;
}

static bool silence_streams(void) {
    arch_stat file;
    int fd = CALL(openat, AT_FDCWD, "/dev/null", O_RDWR | O_LARGEFILE);
    if (fd < 0)
        return false;
    if (!LIBC_IS_MUSL && !sys_stat("/dev/null", &file, 0) &&
        ((file.st_mode & FILE_TYPE) != CHARACTER_DEVICE || file.st_rdev != NULL_DEVICE)) {
        CALL(close, fd, 0, 0);
        errno = ENODEV;
        return false;
    }
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        dup2(fd, stream);
    if (fd > STDERR_FILENO)
        CALL(close, fd, 0, 0);
    return true;
}

EXPORT int daemon(int keep_folder, int keep_streams) {
    if (object_at((uintptr_t)NEXT(daemon)) != object_at((uintptr_t)NEXT(__errno_location)))
        return NEXT(daemon)(keep_folder, keep_streams); /* a library's own */
    if (LIBC_IS_MUSL &&
        ((!keep_folder && CALL(chdir, "/", 0, 0)) || (!keep_streams && !silence_streams())))
        return -1;
    if (!leave_parent() || CALL(setsid, 0, 0, 0) < 0)
        return -1;
    if (LIBC_IS_MUSL)
        return leave_parent() ? 0 : -1;
    if (!keep_folder)
        CALL(chdir, "/", 0, 0);
    return keep_streams || silence_streams() ? 0 : -1;
}
