#include "caller.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/sys.h"
#include "base/text.h"
#include "channel.h"
#include "config.h"

#define OVERFLOW_UID 65534
/* The collector hangs up on those who are slow to speak, if very many are. */
#define CALLS 16

bool channel_pids_differ;
static int collector_pid; /* as of the last call, which may have been an ancestor's */

/* `queue` is the letter of one of the others, or 0 for the main one. */
static long connect_to(int fd, bool abstract, char queue) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = MIN(strlen(config.socket), sizeof address.sun_path - 2);
    memcpy(address.sun_path + abstract, config.socket, length);
    address.sun_path[abstract + length] = queue;
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + length + 1 + !!queue;
    return SYS_SOCKET_CALL(connect, fd, (long)&address, size);
}

/* The abstract name works after chroot, and the path in another network namespace. */
static long join_queue(int fd, bool of_annex) {
    long result = connect_to(fd, true, of_annex ? 'A' : 0);
    for (int i = 1; of_annex && result == -EAGAIN && i < ANNEX_QUEUES; i++)
        result = connect_to(fd, true, 'A' + i);
    return of_annex || result == 0 || result == -EAGAIN ? result : connect_to(fd, false, 0);
}

static long check_peer(int fd) {
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    long result =
        SYS_SOCKET_CALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, (long)&peer, (long)&size);
    if (result < 0)
        return result;
    channel_pids_differ = peer.pid == 0;
    collector_pid = peer.pid ? peer.pid : collector_pid; /* /proc may still be the outer one */
    /* Anyone may take the name once the collector is gone. A user namespace shows its owner as root
     * or as nobody. */
    bool trusted = peer.uid == config.uid || peer.uid == 0 || peer.uid == OVERFLOW_UID ||
                   peer.uid == sys_user();
    return trusted ? 0 : -ECONNREFUSED;
}

static int new_socket(void) {
    return SYS_SOCKET_CALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* Returns a connected socket, or -errno. */
static int dial(bool to_annex) {
    int fd = new_socket();
    if (fd < 0)
        return fd;
    long result = join_queue(fd, to_annex);
    if (result == 0 && (result = check_peer(fd)) == 0)
        return fd;
    SYS(close, fd);
    return result;
}

static long ring(bool to_annex) {
    int socket = dial(to_annex);
    return socket < 0 ? socket : SYS(close, socket);
}

bool caller_finds_collector(void) {
    long result = ring(false);
    return result == 0 || result == -EAGAIN;
}

/* `second` may be negative, and so may both. */
static long send_with(int socket, struct iovec part, int first, int second) {
    int fds[2] = {first, second};
    size_t size = sizeof(int) * (second < 0 ? 1 : 2);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fds)];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), fds, size);
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = first < 0 ? 0 : CMSG_SPACE(size)};
    long result = SYS_SOCKET_CALL(sendmsg, socket, (long)&message, MSG_DONTWAIT | MSG_NOSIGNAL);
    return MIN(result, 0);
}

/* The executable goes along, because it may be deleted before the collector could open it. */
static long send_hello(int socket, struct hello *hello, int segment_fd) {
    int exe = segment_fd < 0 ? -1 : sys_open("/proc/self/exe");
    long result = send_with(socket, (struct iovec){hello, sizeof *hello}, segment_fd, exe);
    if (exe >= 0)
        SYS(close, exe);
    return result;
}

long caller_offer(struct offer offer, int fd, int copy) {
    int socket = new_socket();
    if (socket < 0)
        return socket;
    long result = connect_to(socket, true, OFFER_QUEUE);
    if (result == 0 && (result = check_peer(socket)) == 0)
        result = send_with(socket, (struct iovec){&offer, sizeof offer}, fd, copy);
    SYS(close, socket);
    return result;
}

long caller_deliver(struct hello hello, int segment_fd) {
    bool is_bare = hello.room || hello.address;
    hello.version = SEGMENT_VERSION;
    hello.token = config.token;
    long result = -EPIPE;
    for (int call = 0; call < CALLS && (result == -EPIPE || result == -ECONNRESET); call++) {
        int socket = dial(is_bare);
        if (socket < 0)
            return socket;
        result = send_hello(socket, &hello, is_bare ? -1 : segment_fd);
        SYS(close, socket);
    }
    return result;
}

/* This /proc may be another namespace's, and opening a stranger's descriptor could have effects. */
static int open_annex(void) {
    char path[40], target[128];
    struct text text = {path, sizeof path, 0};
    text_add(&text, "/proc/");
    text_add_number(&text, collector_pid);
    text_add(&text, "/fd/");
    text_add_number(&text, ANNEX_FD);
    long length = SYS(readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    target[MAX(length, 0)] = 0;
    const char *name = text_after(target, "/memfd:");
    if (!name || !text_after(name, config.socket))
        return -ENOENT;
    return SYS(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_LARGEFILE);
}

static long map_at(int fd, size_t size, uint64_t offset) {
    uint64_t position = sizeof(long) == 4 ? offset / 4096 : offset; /* as mmap2 takes it */
    if (position != (uintptr_t)position)
        return -EOVERFLOW;
    return sys_call(ARCH_NR_MMAP, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, position);
}

bool caller_take_room(struct room *room) {
    int fd = open_annex();
    if (fd < 0 && (ring(true) < 0 || (fd = open_annex()) < 0)) /* a call tells us its pid */
        return false;
    long head = room->mapping = map_at(fd, page_size, 0);
    if (!sys_failed(head)) {
        struct annex *annex = (struct annex *)head;
        room->number = FETCH_ADD(annex->last_taken, 1) + 1;
        room->size = annex->room_bytes;
        room->mapping = room->number < annex->rooms
                            ? map_at(fd, SEGMENT_FIRST_WINDOW, (uint64_t)room->number * room->size)
                            : -ENOSPC;
        SYS(munmap, head, page_size);
    }
    SYS(close, fd);
    return !sys_failed(room->mapping);
}

bool caller_is_collector(int pid) {
    return pid == collector_pid;
}
