#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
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

/* Small kernels are often built without process_vm_readv. */
static ssize_t read_through_proc(pid_t pid, uint64_t address, void *bytes, size_t size) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t done = fd < 0 ? -1 : pread(fd, bytes, size, address);
    if (fd >= 0)
        close(fd);
    return done;
}

size_t read_memory(pid_t pid, uint64_t address, void *bytes, size_t size) {
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    ssize_t done = process_vm_readv(pid, &here, 1, &there, 1, 0);
    if (done < 0 && errno == ENOSYS)
        done = read_through_proc(pid, address, bytes, size);
    return MAX(done, 0);
}

bool kernel_has_memfd(void) {
    return syscall(SYS_memfd_create, NULL, ~0u) < 0 && errno != ENOSYS;
}

int open_scratch_file(const char *label) {
    char paths[][32] = {"/dev/shm/forktail-XXXXXX", "/tmp/forktail-XXXXXX"};
    int fd = syscall(SYS_memfd_create, label, MFD_CLOEXEC);
    for (size_t i = 0; fd < 0 && i < COUNT_OF(paths); i++)
        if ((fd = mkostemp(paths[i], O_CLOEXEC)) >= 0)
            unlink(paths[i]);
    return fd;
}

bool process_has_exited(pid_t pid) {
    char line[512];
    const char *state = read_proc(pid, "stat", line, sizeof line) > 0 ? strrchr(line, ')') : NULL;
    long threads = 0;
    if (state &&
        sscanf(state, ") Z %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld",
               &threads) == 1)
        return threads == 1; /* the main thread alone may be a zombie */
    return kill(pid, 0) < 0 && errno == ESRCH;
}

int open_pidfd(pid_t pid) {
    enum { PIDFD_OPEN = 434 }; /* the same everywhere, and missing from older headers */
    return keep_if_plentiful(syscall(PIDFD_OPEN, pid, 0));
}

int keep_if_plentiful(int fd) {
    struct rlimit files;
    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &files) || (rlim_t)fd < files.rlim_cur / 2)
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}

bool leaves_spare_descriptors(int fd) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    return fd + MIN(SPARE_DESCRIPTORS, files.rlim_cur / 3) < files.rlim_cur;
}

bool write_at(int fd, const void *bytes, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, (const char *)bytes + done, size - done, offset + done);
        if (written <= 0)
            return false;
        done += written;
    }
    return true;
}

void close_all_but(const int *kept, size_t count) {
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = atoi(entry->d_name);
        bool keep = *entry->d_name == '.' || fd == dirfd(folder);
        for (size_t i = 0; i < count; i++)
            keep |= fd == kept[i];
        if (!keep)
            close(fd);
    }
    if (folder)
        closedir(folder);
}
