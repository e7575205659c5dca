#include "tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/procfs.h"
#include "ptrace/seccomp.h"

long tracee_request(int request, int tid, uintptr_t address, uintptr_t data) {
    long result = syscall(SYS_ptrace, request, tid, address, data);
    return result < 0 ? -errno : result;
}

bool tracee_read(int tid, uintptr_t address, void *bytes, size_t size) {
    return read_memory(tid, address, bytes, size) == size;
}

void tracee_read_proc(int tid, const char *name, char *text, size_t size) {
    read_proc(tid, name, text, size);
}

bool tracee_has_handler_due(int tid) {
    struct proc_signals signals = procfs_signals(tid);
    return signals.pending & ~signals.blocked & signals.caught;
}

bool tracee_may_call(const struct call *call) {
    return seccomp_allows(call);
}

/* From Linux 5.6, and not in a container without CAP_SYS_PTRACE. */
static int borrow(int tid, int fd) {
    enum { PIDFD_GETFD = 438 };
    int process = open_pidfd(procfs_status_number(tid, "Tgid", 0));
    int copy = process < 0 ? -1 : syscall(PIDFD_GETFD, process, fd, 0);
    if (process >= 0)
        close(process);
    return copy;
}

/* Before Linux 5.15, every local socket has one name. */
static enum file_kind socket_kind(const char *path, bool *is_network) {
    char name[32] = "";
    getxattr(path, "system.sockprotoname", name, sizeof name - 1);
    if ((*is_network = strstr(name, "TCP")) || !strcmp(name, "UNIX-STREAM"))
        return FILE_STREAM;
    return strncmp(name, "UDP", 3) && strcmp(name, "NETLINK") ? FILE_SOCKET : FILE_MESSAGES;
}

static void ask_the_file(struct open_file *file, int copy, dev_t device) {
    struct terminal_modes modes;
    int type;
    if (file->kind == FILE_DEVICE && !ioctl(copy, TCGETS, &modes))
        file->least = terminal_least(&modes, device);
    if (file_is_socket(*file) && !getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){4})) {
        file->kind = type == SOCK_STREAM ? FILE_STREAM : FILE_MESSAGES;
        getsockopt(copy, SOL_SOCKET, SO_RCVLOWAT, &file->least, &(socklen_t){4});
    }
}

/* A file with a position is none of those that wait, and its file system may be slow to stat it. */
struct open_file tracee_file(int tid, int fd) {
    char path[48], text[256];
    struct stat status;
    unsigned flags = 0;
    snprintf(path, sizeof path, "fdinfo/%d", fd);
    read_proc(tid, path, text, sizeof text);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    if (sscanf(text, "pos: 0 flags: %o", &flags) != 1 || stat(path, &status))
        return (struct open_file){.kind = FILE_OTHER};
    struct open_file file = {file_kind_of(status.st_mode, status.st_rdev),
                             .blocks = !(flags & O_NONBLOCK)};
    if (file.kind == FILE_OTHER && readlink(path, text, sizeof text) == sizeof EPOLL_LINK - 1 &&
        !memcmp(text, EPOLL_LINK, sizeof EPOLL_LINK - 1))
        file.kind = FILE_EPOLL;
    if (file.kind == FILE_SOCKET)
        file.kind = socket_kind(path, &file.is_network);
    int copy =
        file.blocks && (file.kind == FILE_DEVICE || file_is_socket(file)) ? borrow(tid, fd) : -1;
    if (copy >= 0) {
        ask_the_file(&file, copy, status.st_rdev);
        close(copy);
    }
    return file;
}
