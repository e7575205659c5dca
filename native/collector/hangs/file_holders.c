/* Who has the other end of a pipe, or a lock on a file. Every process that we may look at is asked,
 * since one outside the tree would end the wait just as well. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "owners.h"

enum { WAIT_FOR_LOCK = 7, WAIT_FOR_LOCK64 = 14, WAIT_FOR_OFD_LOCK = 38 }; /* commands of fcntl */

#define SIGNAL(number) (1ull << ((number) - 1))
/* Handlers of these are for faults, and for libc's own use. */
#define QUIET_SIGNALS                                                                       \
    (SIGNAL(SIGSEGV) | SIGNAL(SIGBUS) | SIGNAL(SIGILL) | SIGNAL(SIGFPE) | SIGNAL(SIGABRT) | \
     SIGNAL(32) | SIGNAL(33) | SIGNAL(34))

static const char reading[] = "pipe-read", writing[] = "pipe-write", locking[] = "file-lock";

struct descriptor {
    pid_t pid, tid;
    int fd;
    uint64_t device, inode;
    char link[48], target[PATH_MAX];
};

static bool read_target(struct descriptor *it) {
    snprintf(it->link, sizeof it->link, "/proc/%d/fd/%d", it->tid, it->fd);
    ssize_t length = readlink(it->link, it->target, sizeof it->target - 1);
    it->target[MAX(length, 0)] = 0;
    return length > 0;
}

/* Only files of the right name get a stat, which could hang on a dead server. The folder may look
 * different from another mount namespace. */
static uint64_t name_key(const char *target) {
    const char *name = strrchr(target, '/');
    name = name ? name : target;
    return hash_bytes(0, name, strlen(name)) | 1;
}

static FILE *open_info(const struct descriptor *it) {
    char name[24];
    snprintf(name, sizeof name, "fdinfo/%d", it->fd);
    return open_proc(it->tid, name);
}

static int64_t position_of(const struct descriptor *it) {
    int64_t position = 0;
    FILE *info = open_info(it);
    if (info && fscanf(info, "pos: %" SCNd64, &position) != 1)
        position = 0;
    if (info)
        fclose(info);
    return position;
}

/* A struct flock is two shorts and two offsets, whose size and alignment go by the ABI. */
static void read_wanted_range(struct waiter *waiter, const struct descriptor *own, int64_t size) {
    const struct call *call = &waiter->call;
    int32_t words[6] = {0};
    int64_t range[2];
    read_memory(call->tid, call->arguments[2], words, sizeof words);
    memcpy(range, words + (call->abi == ABI_I386 ? 1 : 2), sizeof range);
    if (call_word_bytes(call) == 4 && call->arguments[1] == WAIT_FOR_LOCK)
        range[0] = words[1], range[1] = words[2];
    int whence = *words >> 16;
    uint64_t start = *range;
    start += whence == SEEK_END ? size : whence == SEEK_CUR ? position_of(own) : 0;
    waiter->wanted = (struct file_lock){(int)call->arguments[1] == WAIT_FOR_OFD_LOCK ? 'O' : 'P',
                                        (int16_t)*words == F_WRLCK, start + MIN(range[1], 0),
                                        range[1] ? start + MAX(range[1], 0) - 1 : INT64_MAX};
}

static const char *kind_of_call(const struct waiter *waiter) {
    int command = waiter->call.arguments[1];
    switch (call_name(waiter->call.abi, waiter->call.number)) {
    case CALL_READ:
    case CALL_READV:
        return reading;
    case CALL_WRITE:
    case CALL_WRITEV:
        return writing;
    default:
        break;
    }
    bool is_fcntl = waiter_is_in(waiter, FCNTL) || waiter_is_in(waiter, FCNTL64);
    bool waits =
        command == WAIT_FOR_LOCK || command == WAIT_FOR_LOCK64 || command == WAIT_FOR_OFD_LOCK;
    return (is_fcntl && waits) || waiter_is_in(waiter, FLOCK) ? locking : NULL;
}

static bool describe(struct waiter *waiter) {
    const char *kind = kind_of_call(waiter);
    struct descriptor own = {.tid = waiter->thread->tid, .fd = *waiter->call.arguments};
    struct proc_stat state;
    struct stat file;
    /* A wait for a disk or a server cannot be interrupted, and nor might a stat of its file. */
    if (!kind || !procfs_stat(own.tid, own.tid, &state) || state.state == 'D' ||
        !read_target(&own) || stat(own.link, &file) || (kind != locking && !S_ISFIFO(file.st_mode)))
        return false;
    waiter->kind = kind;
    waiter->file = copy_string(own.target);
    waiter->device = file.st_dev;
    waiter->inode = file.st_ino;
    waiter->is_open = kind == reading && *own.target == '/'; /* a writer may come by its name */
    if (waiter_is_in(waiter, FLOCK))
        waiter->wanted = (struct file_lock){'F', waiter->call.arguments[1] & LOCK_EX, 0, INT64_MAX};
    else if (kind == locking)
        read_wanted_range(waiter, &own, file.st_size);
    return true;
}

static bool is_on(const struct waiter *waiter, uint64_t device, uint64_t inode) {
    return waiter->file && waiter->device == device && waiter->inode == inode;
}

static bool is_in_way(const struct file_lock *held, const struct file_lock *wanted) {
    return (held->family == 'F') == (wanted->family == 'F') && held->first <= wanted->last &&
           held->last >= wanted->first && (held->is_exclusive || wanted->is_exclusive);
}

/* A lock is not in its own owner's way. That is a process for POSIX, and else an open file. */
static bool is_own_lock(const struct waiter *waiter, const struct descriptor *it, char family) {
    enum { SAME_FILE = 0 }; /* KCMP_FILE */
    int own = *waiter->call.arguments;
    bool is_here = it->pid == waiter->thread->process->pid;
    return family == waiter->wanted.family &&
           (family == 'P'
                ? is_here
                : (is_here && it->fd == own) ||
                      !syscall(SYS_kcmp, waiter->call.tid, it->tid, SAME_FILE, own, it->fd));
}

static bool is_closed_to_us(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    return access(path, R_OK) && errno == EACCES;
}

/* A descriptor's locks. With NULL, those of the processes whose descriptors we may not read. Both
 * lists have lines such as "1: POSIX ADVISORY WRITE 412 08:01:131 0 EOF". */
static void find_locks(const struct descriptor *it) {
    FILE *list = it ? open_info(it) : fopen("/proc/locks", "re");
    for (char line[160], mode; list && fgets(line, sizeof line, list);) {
        struct file_lock held = {.last = INT64_MAX};
        unsigned high, low;
        uint64_t inode;
        pid_t pid;
        if (sscanf(line + strspn(line, "lock:"),
                   "%*d: %c%*s ADVISORY %c%*s %d %x:%x:%" SCNu64 " %" SCNd64 " %" SCNd64,
                   &held.family, &mode, &pid, &high, &low, &inode, &held.first, &held.last) < 7 ||
            (!it && !is_closed_to_us(pid)))
            continue;
        held.is_exclusive = mode == 'W';
        EACH_WAITER(waiter) {
            if (waiter->kind == locking && is_in_way(&held, &waiter->wanted) &&
                (it ? is_on(waiter, it->device, it->inode) && !is_own_lock(waiter, it, held.family)
                    : is_on(waiter, makedev(high, low), inode)))
                waiter_add_owner(waiter, it ? it->pid : pid);
        }
    }
    if (list)
        fclose(list);
}

static void match(struct descriptor *it) {
    struct stat link, file;
    if (lstat(it->link, &link) || stat(it->link, &file))
        return;
    it->device = file.st_dev;
    it->inode = file.st_ino;
    find_locks(it);
    EACH_WAITER(waiter) { /* the link's mode is the one that the file was opened in */
        if (waiter->kind != locking && is_on(waiter, it->device, it->inode) &&
            link.st_mode & (waiter->kind == reading ? S_IWUSR : S_IRUSR))
            waiter_add_owner(waiter, it->pid);
    }
}

/* Returns false if we may not. */
static bool search_process(pid_t pid, const struct id_map *names) {
    const struct process *process = process_find(pid);
    struct descriptor it = {pid, .tid = process ? process_live_id(process) : pid};
    snprintf(it.link, sizeof it.link, "/proc/%d/fd", it.tid);
    DIR *list = opendir(it.link);
    if (!list)
        return errno != EACCES;
    bool may_look = true;
    for (struct dirent *entry; may_look && (entry = readdir(list));) {
        it.fd = atoi(entry->d_name);
        if (*entry->d_name == '.')
            continue;
        if (!read_target(&it))
            may_look = errno != EACCES;
        else if (id_map_find(names, name_key(it.target)))
            match(&it);
    }
    closedir(list);
    return may_look;
}

/* A program that holds both ends of a pipe may be waiting for its own handler to write to it. */
static bool may_wake_itself(const struct waiter *waiter) {
    for (size_t i = 0; waiter->kind == reading && i < waiter->owner_count; i++)
        if (waiter->owners[i] == waiter->thread->process->pid)
            return procfs_signals(waiter->thread->tid).caught & ~QUIET_SIGNALS;
    return false;
}

void find_file_holders(void) {
    struct id_map names = {0};
    EACH_WAITER(waiter) {
        if (describe(waiter))
            *id_map_slot(&names, name_key(waiter->file)) = 1;
    }
    bool has_hidden_kin = false;
    DIR *list = names.count ? procfs_list(0) : NULL;
    for (pid_t pid; (pid = procfs_next(list));) {
        struct proc_stat stat;
        if (pid != getpid() && !search_process(pid, &names) && procfs_stat(pid, 0, &stat))
            has_hidden_kin |= !stat.is_exiting && (process_find(pid) || process_find(stat.parent));
    }
    bool wants_lock = false;
    EACH_WAITER(waiter) {
        wants_lock |= waiter->kind == locking;
        if (waiter->file)
            waiter->is_open |= has_hidden_kin || may_wake_itself(waiter);
    }
    if (wants_lock)
        find_locks(NULL);
    free(names.entries);
}
