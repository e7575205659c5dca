#include "listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/messages.h"
#include "images.h"
#include "leftovers.h"
#include "segment.h"
#include "segments/annex.h"
#include "unwind/offered.h"

/* Descriptors in flight count against the user's limit, and each waiting agent has two. */
#define BACKLOG 192
#define ANNEX_BACKLOG 32768 /* over all its queues */
#define OFFER_BACKLOG 96
#define SILENT_CALLERS 128
#define OTHER_NAMESPACES 256

static struct listener_address own;
/* An abstract name, a path, the abstract name and one long queue in each other network namespace,
 * and the long queues in our own. */
static struct watch sockets[2 + 2 * OTHER_NAMESPACES + ANNEX_QUEUES];
static ino_t namespaces[1 + OTHER_NAMESPACES];
static size_t namespace_count;
static bool path_is_ours;
static int spare_fd = -1;

/* Those that have connected and not yet sent. The oldest makes way, so strangers cannot pile up. */
static struct watch silent[SILENT_CALLERS];
static size_t next_silent;

void listener_choose_address(struct listener_address *address) {
    uint64_t random[2];
    random_bytes(random, sizeof random);
    snprintf(address->path, sizeof address->path, "/tmp/forktail-%016llx.sock",
             (unsigned long long)random[0]);
    address->token = random[1];
}

static pid_t caller_of(int connection) {
    struct ucred peer = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

/* Returns false if nothing has come yet. */
static bool receive(int connection) {
    struct hello hello = {0};
    int fds[2];
    if (receive_with_descriptors(connection, &hello, sizeof hello, fds) < 0)
        return errno != EAGAIN;
    if (hello.version == SEGMENT_VERSION && hello.token == own.token)
        images_add(&(struct arrival){connection, caller_of(connection), hello, fds[0], fds[1]});
    else
        close(fds[1]);
    close(fds[0]);
    return true;
}

static void hang_up(struct watch *watch) {
    if (watch->ready)
        close(watch->fd);
    watch->ready = NULL;
}

static void on_message(struct watch *watch, uint32_t events) {
    (void)events;
    if (receive(watch->fd))
        hang_up(watch);
}

/* One process's images must be taken in the order in which they came. */
static void hear_the_silent(void) {
    for (size_t i = 0; i < SILENT_CALLERS; i++)
        if (silent[i].ready)
            on_message(&silent[i], 0);
}

/* What it has sent by now still counts. After this its send fails, and it calls again. */
static void dismiss(struct watch *watch) {
    if (watch->ready && !shutdown(watch->fd, SHUT_RD))
        receive(watch->fd);
    hang_up(watch);
}

static void await_message(int connection) {
    for (size_t i = 0; i < SILENT_CALLERS && silent[next_silent % SILENT_CALLERS].ready; i++)
        next_silent++;
    struct watch *slot = &silent[next_silent++ % SILENT_CALLERS];
    dismiss(slot);
    *slot = (struct watch){connection, on_message};
    loop_watch(slot);
}

/* The spare descriptor lets us learn who it is. Left in the queue, it would stay ready for ever. */
static void take_without_descriptors(int socket) {
    close(spare_fd);
    int connection = accept4(socket, NULL, NULL, SOCK_CLOEXEC);
    if (connection >= 0)
        dismiss(&(struct watch){connection, on_message});
    spare_fd = dup(socket);
}

static void take_callers(int socket, int most) {
    for (int round = 0; round <= most; round++) {
        int connection = accept4(socket, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0 && errno == EMFILE)
            take_without_descriptors(socket);
        if (connection < 0)
            return;
        hear_the_silent();
        if (receive(connection))
            close(connection);
        else
            await_message(connection);
    }
}

static void on_caller(struct watch *watch, uint32_t events) {
    (void)events;
    take_callers(watch->fd, BACKLOG);
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* `queue` is the letter of one of the others, or 0 for the main one. */
static bool open_queue(int fd, bool abstract, char queue, int length) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    *stpcpy(address.sun_path + abstract, own.path) = queue;
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + strlen(own.path) + 1 + !!queue;
    mode_t mask = umask(0);
    bool bound = bind(fd, (struct sockaddr *)&address, size) == 0;
    umask(mask);
    return bound && listen(fd, length) == 0;
}

static bool listen_on(struct watch *watch, int fd, bool abstract, char queue) {
    *watch = (struct watch){fd, on_caller};
    return open_queue(fd, abstract, queue, queue ? ANNEX_BACKLOG : BACKLOG) && loop_watch(watch);
}

static void open_offer_queue(void) {
    int fd = new_socket();
    if (open_queue(fd, true, OFFER_QUEUE, OFFER_BACKLOG))
        offered_listen(fd, own.token);
    else
        close(fd);
}

/* The kernel cuts each queue to somaxconn, which was 128 before Linux 5.4. */
static void open_annex_queues(void) {
    char text[32];
    read_file("/proc/sys/net/core/somaxconn", text, sizeof text);
    int length = MAX(atoi(text), 1);
    struct watch *queues = &sockets[COUNT_OF(sockets) - ANNEX_QUEUES];
    for (int i = 0; i < ANNEX_QUEUES && i <= (ANNEX_BACKLOG - 1) / length; i++)
        if (!listen_on(&queues[i], new_socket(), true, 'A' + i))
            hang_up(&queues[i]);
}

void listener_open(const struct listener_address *address) {
    own = *address;
    if (!listen_on(&sockets[0], new_socket(), true, 0))
        fail(STATUS_CANNOT_RECORD, "cannot listen for the agent");
    /* Without it, only children in other network namespaces are missed, and they become gaps. */
    if ((path_is_ours = listen_on(&sockets[1], new_socket(), false, 0)))
        report("socket %s", own.path);
    leftovers_add(own.path, false);
    spare_fd = dup(sockets[0].fd);
    open_offer_queue();
    if (annex_open(own.path))
        open_annex_queues();
}

static int open_namespace(pid_t pid, const char *kind) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Returns whether the process's network namespace was new to us. */
static bool note_namespace(int fd) {
    struct stat status;
    if (fstat(fd, &status) || namespace_count == COUNT_OF(namespaces))
        return false;
    for (size_t i = 0; i < namespace_count; i++)
        if (namespaces[i] == status.st_ino)
            return false;
    namespaces[namespace_count++] = status.st_ino;
    return true;
}

/* There is no way back from a user namespace, so a child goes in, and leaves its socket among the
 * descriptors that it shares with us. */
static int socket_in(int network, int user) {
    int fd = new_socket(), status = 1;
    pid_t child = fd < 0 ? -1 : syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (!child) {
        bool is_in = !setns(network, CLONE_NEWNET) ||
                     (!setns(user, CLONE_NEWUSER) && !setns(network, CLONE_NEWNET));
        int inner = is_in ? new_socket() : -1;
        _exit(inner < 0 || dup3(inner, fd, O_CLOEXEC) < 0 || close(inner));
    }
    if (child < 0 || waitpid(child, &status, __WALL) < 0 || status)
        close(fd);
    return status ? -1 : fd;
}

void listener_reach(pid_t pid) {
    int own_network = open_namespace(getpid(), "net"), network = open_namespace(pid, "net");
    int user = open_namespace(pid, "user"), fd;
    note_namespace(own_network);
    bool is_new = note_namespace(network);
    for (int i = 0; is_new && i < 2 && (fd = socket_in(network, user)) >= 0; i++) {
        struct watch *watch = &sockets[2 * (namespace_count - 1) + i];
        if (!listen_on(watch, fd, true, i ? 'A' : 0))
            hang_up(watch);
    }
    close(own_network);
    close(network);
    close(user);
}

void listener_poll(void) {
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        if (sockets[i].ready)
            take_callers(sockets[i].fd, ANNEX_BACKLOG);
    hear_the_silent();
}

void listener_note_rules_changed(void) {
    if (path_is_ours)
        chmod(own.path, 0777 | SOCKET_RULES_CHANGED);
}

void listener_remove_path(void) {
    if (path_is_ours)
        unlink(own.path);
}

void listener_close(void) {
    listener_remove_path();
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        if (sockets[i].ready)
            take_callers(sockets[i].fd, ANNEX_BACKLOG);
        hang_up(&sockets[i]);
    }
    close(spare_fd);
    for (size_t i = 0; i < SILENT_CALLERS; i++)
        dismiss(&silent[i]);
}
