#include "channel.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/proc.h"
#include "base/sandbox.h"
#include "base/startup.h"
#include "base/sys.h"
#include "config.h"
#include "image.h"
#include "shared_file.h"

#define WINDOWS 14 /* enough for SEGMENT_MAX_BYTES */
#define OVERFLOW_UID 65534

struct segment *segment;
bool channel_pids_differ;
enum cause channel_blind;

/* The file is sparse and has its full size from the start. Each window maps twice as much of it as
 * the one before, from its start, so pointers into earlier windows stay good. */
static char *windows[WINDOWS];
static uint32_t file_size, log_end;
static uint32_t reserved; /* how much of the file is sure to have room */

static char *window_for(uint32_t end) {
    unsigned index = 0;
    while (SEGMENT_FIRST_WINDOW << index < end)
        index++;
    if (!LOAD(windows[index])) {
        size_t size = SEGMENT_FIRST_WINDOW << index;
        /* An old size of 0 makes a second mapping, and needs no descriptor. */
        long window = size <= sys_limit(RLIMIT_AS) / 16
                          ? SYS(mremap, windows[0], 0, size, MREMAP_MAYMOVE)
                          : -ENOMEM;
        if (!sys_failed(window) && !SWAP_IF(windows[index], NULL, (char *)window))
            SYS(munmap, window, size);
    }
    return LOAD(windows[index]);
}

static COLD bool reserve(char *window, uint32_t end) {
    uint32_t before = LOAD(reserved);
    if (before < end && !shared_file_reserve(window + before, end - before))
        return false;
    if (before < end)
        (void)SWAP_IF(reserved, before, ALIGN_UP(end, page_size));
    return true;
}

void *channel_claim(size_t size, uint32_t *offset) {
    size = ALIGN_UP(size, 8);
    for (;;) {
        uint32_t begin = LOAD(log_end);
        /* The collector looks at the header after the last record. */
        uint32_t end = MIN(begin + size + sizeof(struct record), file_size);
        char *window = size <= file_size - begin ? window_for(end) : NULL;
        if (!window || (end > LOAD(reserved) && !reserve(window, end)))
            return NULL;
        struct record *record = (struct record *)(window + begin);
        bool mine = SWAP_IF(record->size, 0, size);
        uint32_t claimed = mine ? size : LOAD(record->size);
        if (claimed % 8 || claimed - 1 >= file_size - begin)
            return NULL; /* the program has written over the log */
        SWAP_IF(log_end, begin, begin + claimed);
        if (mine) {
            if (offset)
                *offset = begin;
            return record;
        }
    }
}

uint32_t channel_log_end(void) {
    return LOAD(log_end);
}

static void add_fields(struct text *text, char *const *fields) {
    for (; fields && *fields && text->length < text->capacity; fields++)
        text_add_field(text, *fields);
}

bool channel_post(enum notice_type type, int pid, int value, uint64_t time_ns, const char *first,
                  char *const *rest) {
    struct segment *target = segment;
    if (!target || LOAD(target->closed))
        return false;
    for (size_t i = 0; i < COUNT_OF(target->notices); i++) {
        struct notice *notice = &target->notices[i];
        if (!SWAP_IF(notice->state, NOTICE_FREE, NOTICE_WRITING))
            continue;
        struct text text = {notice->text, sizeof notice->text, 0};
        if (first)
            text_add_field(&text, first);
        add_fields(&text, rest);
        notice->type = type;
        notice->length = text.length;
        notice->pid = pid;
        notice->value = value;
        notice->time_ns = time_ns ? time_ns : sys_now_ns();
        STORE(notice->state, NOTICE_READY);
        /* The collector closes and then reads once more; we post and then look. One sees the other.
         */
        FETCH_ADD(target->notices_posted, 1);
        return !__atomic_load_n(&target->closed, __ATOMIC_SEQ_CST);
    }
    FETCH_ADD(target->notices_dropped, 1);
    return false;
}

void channel_note_blind(enum cause cause) {
    POKE(channel_blind, cause);
    POKE(segment->blind_cause, cause);
}

void channel_count_dropped(void) {
    FETCH_ADD(segment->dropped, 1);
    if (!PEEK(channel_blind))
        channel_note_blind(CAUSE_TABLE_FULL);
}

static enum cause cause_of(long error) {
    if (error == -EPERM && sandbox_active())
        return CAUSE_SECCOMP;
    return error == -EMFILE || error == -ENFILE || error == -ETOOMANYREFS ? CAUSE_DESCRIPTOR_LIMIT
           : error == -ENOMEM                                             ? CAUSE_MEMORY_LIMIT
                                                                          : CAUSE_NO_COLLECTOR;
}

/* The abstract name works after chroot, and the path in another network namespace. */
static long dial(int fd) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = MIN(strlen(config.socket), sizeof address.sun_path - 1);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + length + 1;
    memcpy(address.sun_path + 1, config.socket, length);
    long result = SYS_SOCKET_CALL(connect, fd, (long)&address, size);
    if (result < 0 && result != -EAGAIN) {
        memcpy(address.sun_path, config.socket, length);
        address.sun_path[length] = 0;
        result = SYS_SOCKET_CALL(connect, fd, (long)&address, size);
    }
    struct ucred peer = {0};
    size = sizeof peer;
    if (result == 0)
        result = SYS_SOCKET_CALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, (long)&peer, (long)&size);
    if (result < 0)
        return result;
    channel_pids_differ = peer.pid == 0;
    /* Anyone may take the name once the collector is gone. A user namespace shows its owner as root
     * or as nobody. */
    bool trusted = peer.uid == config.uid || peer.uid == 0 || peer.uid == OVERFLOW_UID ||
                   peer.uid == sys_user();
    return trusted ? 0 : -ECONNREFUSED;
}

static int new_socket(void) {
    return SYS_SOCKET_CALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

bool channel_is_heard(void) {
    int socket = segment && !LOAD(segment->closed) ? new_socket() : -1;
    if (socket < 0)
        return false;
    long result = dial(socket);
    SYS(close, socket);
    return result == 0 || result == -EAGAIN;
}

/* The executable goes along, because it may be deleted before the collector could open it. */
static long send_segment(int socket, int file) {
    int fds[2] = {file, sys_open("/proc/self/exe")};
    size_t size = sizeof(int) * (fds[1] < 0 ? 1 : 2);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fds)];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), fds, size);
    struct hello hello = {SEGMENT_VERSION, config.token};
    struct iovec part = {&hello, sizeof hello};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};
    long result = SYS_SOCKET_CALL(sendmsg, socket, (long)&message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (fds[1] >= 0)
        SYS(close, fds[1]);
    return result;
}

/* Returns the size of the record. */
static uint32_t describe_image(struct segment *fresh, size_t room, const char *name,
                               const char *exe, int parent_pid) {
    struct image_record *record = (struct image_record *)fresh->log;
    struct text text = {record->text, room / 2, 0};
    text_add_field(&text, name);
    text_add_field(&text, exe);
    record->origin = image->by_fork     ? IMAGE_BY_FORK
                     : image->by_attach ? IMAGE_BY_ATTACH
                                        : IMAGE_BY_EXEC;
    if (record->origin == IMAGE_BY_EXEC) {
        text_add_field(&text, startup.exec_path);
        add_fields(&text, startup.argv);
    }
    record->header = (struct record){ALIGN_UP(sizeof *record + text.length, 8), RECORD_IMAGE};
    record->time_ns = sys_now_ns();
    record->pid = SYS(getpid);
    record->parent_pid = parent_pid;
    record->length = text.length;
    fresh->is_narrow = sizeof(long) == 4;
    fresh->blind_cause = channel_blind;
    fresh->scan_cause = sandbox_active() ? CAUSE_SECCOMP : CAUSE_NONE;
    return record->header.size;
}

/* Returns the mapping, or -errno. */
static long map_segment(struct shared_file file) {
    long mapping = sys_map(NULL, SEGMENT_FIRST_WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd);
    if (sys_failed(mapping) || !file.is_plain ||
        shared_file_reserve((void *)mapping, SEGMENT_FIRST_WINDOW))
        return mapping;
    SYS(munmap, mapping, SEGMENT_FIRST_WINDOW);
    return -ENOSPC;
}

enum cause channel_connect(const char *name, const char *exe, int parent_pid) {
    /* Going past the limit would raise SIGXFSZ. */
    uint32_t size = ALIGN_DOWN(MIN(sys_limit(RLIMIT_FSIZE), SEGMENT_MAX_BYTES), page_size);
    if (size < SEGMENT_FIRST_WINDOW)
        return CAUSE_FILE_SIZE_LIMIT;
    int socket = new_socket();
    if (socket < 0)
        return cause_of(socket);

    struct shared_file file = shared_file_create(size);
    long mapping = file.fd < 0 ? file.fd : map_segment(file), result = mapping;
    uint32_t used = offsetof(struct segment, log);
    if (!sys_failed(mapping)) {
        used += describe_image((void *)mapping, SEGMENT_FIRST_WINDOW - used, name, exe, parent_pid);
        if ((result = dial(socket)) == 0)
            result = send_segment(socket, file.fd);
        if (result < 0)
            SYS(munmap, mapping, SEGMENT_FIRST_WINDOW);
    }
    if (file.fd >= 0)
        SYS(close, file.fd);
    SYS(close, socket);
    if (file.is_plain && sys_failed(mapping) && cause_of(mapping) == CAUSE_NO_COLLECTOR)
        return CAUSE_NO_SHARED_FILE;
    if (sys_failed(result))
        return cause_of(result);

    /* An ancestor's windows stay mapped: a fork from a signal handler may return into a write. */
    memset(windows, 0, sizeof windows);
    windows[0] = (char *)mapping;
    file_size = file.size;
    reserved = file.is_plain ? SEGMENT_FIRST_WINDOW : file.size;
    log_end = used;
    STORE(segment, (struct segment *)mapping);
    return CAUSE_NONE;
}

void channel_let_go(void) {
    for (unsigned i = 0; i < WINDOWS; i++)
        if (windows[i])
            sys_map(windows[i], SEGMENT_FIRST_WINDOW << i, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
    if (segment)
        STORE(segment->closed, 1);
}
