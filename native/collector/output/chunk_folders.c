#include "chunk_folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/chunk.h"
#include "base/options.h"
#include "base/recording_folder.h"

#define PREFIX "chunk-"
#define DRAFT ".chunk-draft"
#define DOOMED ".chunk-deleted"
#define LOCK ".chunk-lock"
#define MARK "forktail chunk "
#define MEASURED_AGAIN 8
#define LOCK_PATIENCE_NS (10 * SECOND_NS)

/* The finished chunks, oldest first, if there is a limit. */
static struct kept {
    uint64_t number, bytes;
    int64_t ended; /* on our own clock, which does not jump */
} *kept;
static size_t kept_count, kept_capacity;
static uint64_t newest;
static bool is_writing;
static bool is_unnamed; /* the present chunk is still the draft, since the disk refused its name */

/* The text lasts until the next call but one. */
static const char *path_in(uint64_t number, const char *below) {
    static char paths[2][80];
    static unsigned turn;
    char *path = paths[turn++ % 2];
    snprintf(path, sizeof *paths, PREFIX "%08llu%s", (unsigned long long)number, below);
    return path;
}

static void remove_hidden(const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d/%s", recording_fd, name);
    folder_remove(path);
}

static DIR *list_folder(int parent, const char *name) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? NULL : fdopendir(fd);
}

/* A file that `later` shares is charged to that, which will be the last to go. */
static uint64_t measure(DIR *folder, DIR *later, int depth) {
    uint64_t bytes = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        struct stat file, twin;
        if (*name == '.' || fstatat(dirfd(folder), name, &file, AT_SYMLINK_NOFOLLOW))
            continue;
        if (S_ISDIR(file.st_mode) && depth)
            bytes += measure(list_folder(dirfd(folder), name),
                             later ? list_folder(dirfd(later), name) : NULL, depth - 1);
        if (!later || file.st_nlink < 2 || fstatat(dirfd(later), name, &twin, 0) ||
            twin.st_ino != file.st_ino)
            bytes += MAX((uint64_t)file.st_size, 512ull * file.st_blocks);
    }
    if (folder)
        closedir(folder);
    if (later)
        closedir(later);
    return bytes;
}

static uint64_t size_of(uint64_t number) {
    enum { OWN_ENTRY = 4096 };
    return OWN_ENTRY + measure(list_folder(recording_fd, path_in(number, "")),
                               list_folder(recording_fd, path_in(number + 1, "")), 1);
}

static void add_kept(uint64_t number, int64_t ended) {
    if (!rotation.keep_bytes && !rotation.keep_ns)
        return;
    RESERVE(kept, kept_capacity, kept_count + 1);
    kept[kept_count++] = (struct kept){number, rotation.keep_bytes ? size_of(number) : 0, ended};
}

static void mark_finished(uint64_t number) {
    renameat(recording_fd, path_in(number, "/unfinished"), recording_fd,
             path_in(number, "/finished"));
}

/* Neither a link, nor a folder that merely has such a name, is ours to change. */
static bool is_ours(uint64_t number, const char *mark, struct stat *file) {
    char text[sizeof MARK] = "";
    if (fstatat(recording_fd, path_in(number, ""), file, AT_SYMLINK_NOFOLLOW) ||
        !S_ISDIR(file->st_mode))
        return false;
    int fd = openat(recording_fd, path_in(number, mark), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool found = read(fd, text, sizeof text - 1) > 0 && !strcmp(text, MARK) && !fstat(fd, file);
    close(fd);
    return found;
}

/* Since it was made, a user may have moved it away and put a link or a summary in its place. */
static void delete_chunk(uint64_t number) {
    struct stat mark;
    if (!is_ours(number, "/finished", &mark) && !is_ours(number, "/unfinished", &mark))
        return;
    /* What could not be removed of an earlier one must not keep all the later ones. */
    bool stays = renameat(recording_fd, path_in(number, ""), recording_fd, DOOMED);
    remove_hidden(stays ? path_in(number, "") : DOOMED);
}

static void name_draft(void) {
    is_unnamed =
        renameat(recording_fd, DRAFT, recording_fd, path_in(newest, "")) && errno != ENOENT;
}

static int by_number(const void *a, const void *b) {
    uint64_t left = ((const struct kept *)a)->number, right = ((const struct kept *)b)->number;
    return (left > right) - (left < right);
}

void chunk_folders_open(void) {
    int lock = openat(recording_fd, LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* A supervisor restarts the command as soon as that has ended, but its collector may not have.
     */
    uint64_t deadline = options.background ? now_ns() + LOCK_PATIENCE_NS : 0;
    while (flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        if (now_ns() >= deadline) {
            errno = EBUSY;
            fail(STATUS_CANNOT_RECORD, "another forktail is recording into it");
        }
        nanosleep(&(struct timespec){.tv_nsec = 10 * MILLISECOND_NS}, NULL);
    }
    remove_hidden(DOOMED);
    DIR *folder = list_folder(recording_fd, ".");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        unsigned long long number;
        struct stat mark;
        if (sscanf(entry->d_name, PREFIX "%18llu", &number) != 1 ||
            strcmp(entry->d_name, path_in(number, "")))
            continue;
        newest = MAX(newest, number);
        if (is_ours(number, "/unfinished", &mark)) /* its collector was killed */
            mark_finished(number);
        if (is_ours(number, "/finished", &mark))
            add_kept(number, now_ns() - MAX(time(NULL) - mark.st_mtime, 0) * SECOND_NS);
    }
    if (folder)
        closedir(folder);
    if (kept)
        qsort(kept, kept_count, sizeof *kept, by_number);
}

/* Leaves room for the present chunk to grow in. The newest finished chunk always stays, so that
 * whoever sends chunks on gets to see each. */
static void prune(void) {
    static size_t turn;
    if (!kept_count)
        return;
    uint64_t bytes = 0;
    if (rotation.keep_bytes) {
        /* Readers add their names to a chunk, and users delete some. */
        for (size_t i = 0; i < MIN(MEASURED_AGAIN, kept_count); i++) {
            size_t index = i < MEASURED_AGAIN / 2 ? kept_count - 1 - i : turn++ % kept_count;
            kept[index].bytes = size_of(kept[index].number);
        }
        if (is_writing)
            bytes =
                size_of(newest) + kept[kept_count - 1].bytes + rotation.keep_bytes / PARTS_OF_KEEP;
        for (size_t i = 0; i < kept_count; i++)
            bytes += kept[i].bytes;
    }
    size_t gone = 0;
    for (; gone + 1 < kept_count; gone++) {
        if (rotation.keep_bytes ? bytes <= rotation.keep_bytes
                                : now_ns() - kept[gone].ended <= rotation.keep_ns)
            break;
        delete_chunk(kept[gone].number);
        bytes -= kept[gone].bytes;
    }
    memmove(kept, kept + gone, (kept_count -= gone) * sizeof *kept);
}

int chunk_folders_draft(void) {
    char text[64];
    int size = sprintf(text, MARK "%016llx\n", (unsigned long long)this_chunk.run);
    prune(); /* which may be what makes room for it */
    if (is_unnamed && (name_draft(), is_unnamed))
        return -1;
    remove_hidden(DRAFT);
    mkdirat(recording_fd, DRAFT, 0700);
    int draft = openat(recording_fd, DRAFT, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int mark = draft < 0 ? -1 : openat(draft, "unfinished", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool is_marked = mark >= 0 && write_at(mark, text, size, 0);
    if (mark >= 0)
        close(mark);
    if (is_marked || draft < 0)
        return draft;
    close(draft);
    return -1;
}

bool chunk_folders_carry(int draft, uint32_t binary) {
    const char *name = binary_copy_name(binary);
    mkdirat(draft, "binaries", 0700);
    char below[40];
    snprintf(below, sizeof below, "/%s", name);
    return !linkat(recording_fd, path_in(newest, below), draft, name, 0);
}

static void finish(uint64_t number) {
    utimensat(recording_fd, path_in(number, "/unfinished"), NULL, 0); /* its age, for a later run */
    mark_finished(number);
}

void chunk_folders_publish(void) {
    uint64_t before = newest;
    if (is_writing)
        finish(before);
    for (struct stat taken;
         !fstatat(recording_fd, path_in(++newest, ""), &taken, AT_SYMLINK_NOFOLLOW);)
        ;
    name_draft();
    if (is_unnamed)
        report("unwritten %s", strerror(errno));
    if (is_writing)
        add_kept(before, now_ns());
    is_writing = true;
    prune();
}

void chunk_folders_close(void) {
    if (!is_writing)
        return;
    is_writing = false;
    if (is_unnamed)
        name_draft();
    finish(newest);
    add_kept(newest, now_ns());
    if (!is_unnamed)
        remove_hidden(DRAFT);
    prune();
}

void chunk_folders_abandon(void) {
    if (is_writing)
        delete_chunk(newest);
}
