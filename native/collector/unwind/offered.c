#include "offered.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/messages.h"

#define MOST_FILES 512
#define MOST_COPIED_BYTES (128u << 20)
#define SILENT_CALLERS 32
/* A file's times come from a clock that moves only at the kernel's ticks. */
#define TICK_NS (20 * MILLISECOND_NS)

uint32_t offered_count;

/* Oldest first. Holding the original keeps its inode from passing to another file. */
static struct kept {
    int original;
    struct elf_file file; /* the copy, or else the original again */
    uint64_t inode, modified_ns, at;
    off_t copied_bytes;
    uint64_t name;
} *files;
static size_t count, capacity;
static uint64_t copied_bytes;

static struct watch listening = {-1, NULL};
static uint64_t own_token;
static int silent[SILENT_CALLERS]; /* those that have connected and not yet sent, oldest first */
static size_t silent_count;

static void drop(struct kept *kept) {
    if (kept->original != kept->file.fd)
        close(kept->original);
    elf_file_deinit(&kept->file);
    copied_bytes -= kept->copied_bytes;
    memmove(kept, kept + 1, (files + --count - kept) * sizeof *kept);
}

/* A build needs only one file, and a copy is the better. */
static bool is_superseded(const struct kept *old, const struct kept *new) {
    if (!new->file.build_id_size)
        return !old->copied_bytes && !new->copied_bytes && old->inode == new->inode &&
               old->modified_ns == new->modified_ns;
    return (new->copied_bytes || !old->copied_bytes) &&
           !memcmp(old->file.build_id, new->file.build_id, sizeof new->file.build_id);
}

static bool are_descriptors_plentiful(int fd) {
    int trial = keep_if_plentiful(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    return trial >= 0 && !close(trial);
}

/* Small numbers of inodes recur on every tmpfs, and overlayfs tells two devices for one file. */
static uint64_t name_hash(const char *path) {
    char name[NAME_MAX + 16];
    snprintf(name, sizeof name, "%s", strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    strip_deleted(name);
    return hash_bytes(1, name, strlen(name));
}

/* Takes over `fd`, which may be open only as a path. */
static int readable(int fd, uint64_t *name) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    *name = readlink(link, path, sizeof path - 1) > 0 ? name_hash(path) : 0;
    if (fd < 0 || !(fcntl(fd, F_GETFL) & O_PATH))
        return fd;
    int opened = open_regular(link);
    close(fd);
    return opened;
}

/* A file that was copied at its dlopen may be offered again when a stack passes through it. */
static bool has_copy(uint64_t inode, uint64_t modified, uint64_t name) {
    for (const struct kept *it = files; it < files + count; it++)
        if (it->copied_bytes && it->inode == inode && it->modified_ns == modified &&
            it->name == name)
            return true;
    return false;
}

static void keep(struct offer offer, int original, int copy) {
    uint64_t name;
    original = readable(original, &name);
    struct stat status, of_copy = {0};
    if (fstat(original, &status) || !S_ISREG(status.st_mode) ||
        (copy < 0 && has_copy(status.st_ino, offer.modified_ns, name)) ||
        (copy >= 0 && (fstat(copy, &of_copy) || !S_ISREG(of_copy.st_mode)))) {
        close(original);
        close(copy);
        return;
    }
    struct kept new = {original,      .inode = status.st_ino, offer.modified_ns,
                       offer.time_ns, of_copy.st_size,        name};
    elf_file_init(&new.file, copy >= 0 ? copy : original);
    for (size_t i = count; i--;) {
        if (is_superseded(&files[i], &new)) {
            new.at = MIN(new.at, files[i].at);
            drop(&files[i]);
        }
    }
    while (count && (count == MOST_FILES || copied_bytes + new.copied_bytes > MOST_COPIED_BYTES ||
                     !are_descriptors_plentiful(original)))
        drop(files);
    RESERVE(files, capacity, count + 1);
    files[count++] = new;
    copied_bytes += new.copied_bytes;
    offered_count++;
}

/* Returns false if nothing has come yet, and otherwise hangs up. */
static bool receive(int connection) {
    struct offer offer = {0};
    int fds[2];
    ssize_t size = receive_with_descriptors(connection, &offer, sizeof offer, fds);
    if (size < 0 && errno == EAGAIN)
        return false;
    if (size == sizeof offer && offer.token == own_token)
        keep(offer, fds[0], fds[1]);
    else
        close(fds[0]), close(fds[1]);
    close(connection);
    return true;
}

void offered_poll(void) {
    size_t left = 0;
    for (size_t i = 0; i < silent_count; i++)
        if (!receive(silent[i]))
            silent[left++] = silent[i];
    silent_count = left;
    for (int round = 0; listening.fd >= 0 && round < MOST_FILES; round++) {
        int connection = accept4(listening.fd, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            return;
        if (receive(connection))
            continue;
        if (silent_count == SILENT_CALLERS) {
            close(*silent);
            memmove(silent, silent + 1, --silent_count * sizeof *silent);
        }
        silent[silent_count++] = connection;
    }
}

static void on_caller(struct watch *watch, uint32_t events) {
    (void)events;
    errno = 0;
    offered_poll();
    if (errno == EMFILE) /* it would stay ready for ever. Each search still empties the queue */
        loop_unwatch(watch);
}

void offered_listen(int socket, uint64_t token) {
    own_token = token;
    listening = (struct watch){socket, on_caller};
    loop_watch(&listening);
}

void offered_add_executable(int fd, uint64_t at) {
    struct stat status;
    if (fd >= 0 && !fstat(fd, &status) && !status.st_nlink)
        keep((struct offer){0, at, modified_ns(&status)}, fcntl(fd, F_DUPFD_CLOEXEC, 0), -1);
}

/* One inode may have held several libraries in turn. A library that another one needs is offered
 * only after it was mapped. */
static const struct kept *find_by_inode(const struct mapped_file *mapped) {
    uint64_t at = mapped->at ? mapped->at : now_ns(), wall = at + wall_clock_distance();
    uint64_t name = name_hash(mapped->path);
    const struct kept *found = NULL;
    for (const struct kept *it = files; it < files + count; it++)
        if (it->inode == mapped->inode && it->name == name &&
            (it->at <= at || (!found && it->modified_ns <= wall)))
            found = it;
    struct stat status;
    if (!found || fstat(found->original, &status) ||
        (mapped->modified_ns && mapped->modified_ns != found->modified_ns))
        return NULL;
    bool is_unchanged = modified_ns(&status) == found->modified_ns;
    bool changed_later = modified_ns(&status) + TICK_NS > wall;
    return is_unchanged || (found->copied_bytes && changed_later) ? found : NULL;
}

static const struct kept *find_by_build_id(const struct mapped_file *mapped, bool is_copy) {
    for (const struct kept *it = files; it < files + count; it++)
        if (!!it->copied_bytes == is_copy && mapped_file_is(mapped, &it->file))
            return it;
    return NULL;
}

bool offered_open(struct elf_file *file, const struct mapped_file *mapped, enum offered_kind kind) {
    offered_poll();
    bool is_copy = kind == OFFERED_COPY;
    const struct kept *kept =
        mapped->build_id_size ? find_by_build_id(mapped, is_copy) : find_by_inode(mapped);
    if (!kept || !!kept->copied_bytes != is_copy)
        return false;
    elf_file_init(file, fcntl(kept->file.fd, F_DUPFD_CLOEXEC, 0));
    if (file->fd >= 0 && (is_copy || mapped_file_is(mapped, file)))
        return true;
    elf_file_deinit(file);
    return false;
}
