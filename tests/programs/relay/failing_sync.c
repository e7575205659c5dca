/* Preloaded, it makes fdatasync fail for as long as the current folder has a file "sync-fails". */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int fd) {
    if (access("sync-fails", F_OK))
        return syscall(SYS_fdatasync, fd);
    errno = EIO;
    return -1;
}
