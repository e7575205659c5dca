#include "files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define DELETED " (deleted)"
#define SPARE_DESCRIPTORS 256u

ssize_t read_file(const char *path, char *buffer, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);
    buffer[MAX(length, 0)] = 0;
    if (fd >= 0)
        close(fd);
    return length;
}

ssize_t read_proc(pid_t pid, const char *name, char *buffer, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return read_file(path, buffer, size);
}

FILE *open_proc(pid_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

int open_regular(const char *path) {
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

void strip_deleted(char *path) {
    size_t length = strlen(path);
    if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
        path[length - strlen(DELETED)] = 0;
}

size_t read_memory(pid_t pid, uint64_t address, void *bytes, size_t size) {
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    ssize_t done = process_vm_readv(pid, &here, 1, &there, 1, 0);
    return MAX(done, 0);
}

int open_pidfd(pid_t pid) {
    enum { PIDFD_OPEN = 434 }; /* the same everywhere, and missing from older headers */
    return syscall(PIDFD_OPEN, pid, 0);
}

bool leaves_spare_descriptors(int fd) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    return fd + MIN(SPARE_DESCRIPTORS, files.rlim_cur / 3) < files.rlim_cur;
}
