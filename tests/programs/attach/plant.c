/* Preloaded into a server, it loses a block for each reply. */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void *volatile sink;

static void planted_leak(void) {
    sink = malloc(72);
    sink = NULL;
}

ssize_t write(int fd, const void *bytes, size_t size) {
    planted_leak();
    return syscall(SYS_write, fd, bytes, size);
}

ssize_t writev(int fd, const struct iovec *pieces, int count) {
    planted_leak();
    return syscall(SYS_writev, fd, pieces, count);
}

ssize_t send(int fd, const void *bytes, size_t size, int flags) {
    planted_leak();
    return sendto(fd, bytes, size, flags, NULL, 0);
}
