/* For the helper that stops threads, which shares their memory and their descriptors. */
#include "tracee.h"

#include <asm/ioctls.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "base/proc.h"
#include "base/sandbox.h"
#include "base/sys.h"
#include "base/text.h"
#include "finisher.h"
#include "world.h"

long tracee_request(int request, int tid, uintptr_t address, uintptr_t data) {
    return SYS(ptrace, request, tid, address, data);
}

bool tracee_read(int tid, uintptr_t address, void *bytes, size_t size) {
    (void)tid;
    for (uintptr_t at = ALIGN_DOWN(address, 8); at < address + size;
         at = ALIGN_DOWN(at, page_size) + page_size)
        if (!at || !sys_readable(at))
            return false;
    return address + size > address && memcpy(bytes, (const void *)address, size);
}

void tracee_read_proc(int tid, const char *name, char *text, size_t size) {
    char path[TASK_PATH_BYTES];
    int fd = sys_open(world_task_file(path, tid, name));
    long length = fd < 0 ? 0 : SYS(read, fd, text, size - 1);
    text[MAX(length, 0)] = 0;
    if (fd >= 0)
        SYS(close, fd);
}

bool tracee_has_handler_due(int tid) {
    char path[TASK_PATH_BYTES];
    struct proc_status status;
    proc_read_status(world_task_file(path, tid, "status"), &status);
    return status.pending & ~status.blocked & status.caught;
}

bool tracee_may_call(const struct call *call) {
    return sandbox_allows(call->number, (const long *)call->arguments);
}

uintptr_t tracee_find_finisher(const struct call *call) {
    return call_word_bytes(call) == sizeof(long) ? (uintptr_t)own_finisher : 0;
}

static long socket_option(int fd, int name) {
    int value = 0, size = sizeof value;
    long error = SYS_SOCKET_CALL(getsockopt, fd, SOL_SOCKET, name, (long)&value, (long)&size);
    return error ? 0 : value;
}

/* A file with a position is none of those that wait, and a stopped thread may be its file system.
 */
struct open_file tracee_file(int tid, int fd) {
    char name[32], path[TASK_PATH_BYTES], link[sizeof EPOLL_LINK] = "", info[64];
    struct text text = {name, sizeof name, 0};
    arch_stat status;
    struct terminal_modes modes;
    text_add(&text, "fdinfo/");
    text_add_number(&text, (unsigned)fd);
    tracee_read_proc(tid, name, info, sizeof info);
    const char *flags = text_after(info, "pos:\t0\nflags:");
    text.length = sizeof "fd" - 1;
    text_add(&text, "/");
    text_add_number(&text, (unsigned)fd);
    if (!flags || sys_stat(world_task_file(path, tid, name), &status, 0) < 0)
        return (struct open_file){.kind = FILE_OTHER};

    struct open_file file = {file_kind_of(status.st_mode, status.st_rdev),
                             .blocks = !(text_number(&flags, 8) & O_NONBLOCK)};
    long type = file.kind == FILE_SOCKET ? socket_option(fd, SO_TYPE) : 0;
    if (type) {
        file.kind = type == SOCK_STREAM ? FILE_STREAM : FILE_MESSAGES;
        long domain = socket_option(fd, SO_DOMAIN);
        file.is_network = domain == AF_INET || domain == AF_INET6;
        file.least = socket_option(fd, SO_RCVLOWAT);
    } else if (file.kind == FILE_DEVICE && !SYS(ioctl, fd, TCGETS, &modes)) {
        file.least = terminal_least(&modes, status.st_rdev);
    } else if (SYS(readlinkat, AT_FDCWD, path, link, sizeof link - 1) > 0 &&
               text_equal(link, EPOLL_LINK)) {
        file.kind = FILE_EPOLL;
    }
    return file;
}
