#include "binaries.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "segment.h"
#include "trace.h"

#define LOCATION_BATCH 2048
#define OFFSET_BITS 40

static struct binary {
    int fd;
    char *path;
} *binaries;
static size_t binary_count, binary_capacity;
static struct id_map binary_ids, location_ids;

static uint32_t new_binaries[LOCATION_BATCH], new_count, location_count;
static uint64_t new_offsets[LOCATION_BATCH];

/* The path is the program's word, and opening a device or a pipe could have effects. */
static int open_regular(const char *path) {
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static int open_as_seen_by(pid_t pid, const char *path) {
    char inside[PATH_MAX + 32];
    if (*path != '/')
        return -1;
    snprintf(inside, sizeof inside, "/proc/%d/root%s", pid, path);
    int fd = open_regular(inside);
    return fd < 0 ? open_regular(path) : fd;
}

static bool leads_to(const char *path, const struct stat *file) {
    struct stat found;
    return !stat(path, &found) && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

static void send_binary(uint32_t id, const char *path, struct binary_name name,
                        const struct stat *file) {
    char build_id[2 * BUILD_ID_MAX + 1] = "";
    for (size_t i = 0; i < name.build_id_size; i++)
        sprintf(build_id + 2 * i, "%02x", name.build_id[i]);
    event_begin(EVENT_binary);
    PUT(uint32_t, id);
    put_string(path);
    put_string(build_id);
    PUT(uint64_t, file->st_size);
    PUT(uint64_t, file->st_mtim.tv_sec *SECOND_NS + file->st_mtim.tv_nsec);
    event_send(STREAM_HEAP);
    event_send(STREAM_SPARE);
}

uint32_t binary_id(struct binary_name name, pid_t pid, int given) {
    uint64_t key =
        hash_bytes(hash_bytes(1, name.path, strlen(name.path)), name.build_id, name.build_id_size);
    uint32_t *id = name.build_id_size ? id_map_slot(&binary_ids, key | 1) : NULL;
    if (id && *id)
        return *id;

    int fd = given < 0 ? open_as_seen_by(pid, name.path) : fcntl(given, F_DUPFD_CLOEXEC, 0);
    struct stat file = {0};
    if (fd >= 0)
        fstat(fd, &file);
    if (!id) { /* without a build id, only the file itself tells two builds apart */
        key = hash_bytes(hash_step(key, file.st_ino), &file.st_mtim, sizeof file.st_mtim);
        id = id_map_slot(&binary_ids, key | 1);
    }
    if (*id) {
        close(fd);
        return *id;
    }
    char *path = leads_to(name.path, &file) ? realpath(name.path, NULL) : NULL;
    if (!path)
        path = strcpy(allocate(strlen(name.path) + 1), name.path);
    RESERVE(binaries, binary_capacity, binary_count + 1);
    binaries[binary_count++] = (struct binary){fd, path};
    send_binary(*id = binary_count, path, name, &file);
    return *id;
}

static void rescue(uint32_t id, int fd, off_t size) {
    char name[32], magic[4];
    if (pread(fd, magic, 4, 0) != 4 || memcmp(magic, "\177ELF", 4))
        return;
    snprintf(name, sizeof name, "binaries/%u", id);
    mkdirat(recording_fd, "binaries", 0700);
    int copy = openat(recording_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    off_t done = 0;
    while (copy >= 0 && done < size && sendfile(copy, fd, &done, size - done) > 0)
        ;
    if (done < size)
        unlinkat(recording_fd, name, 0);
    close(copy);
}

void binaries_rescue(void) {
    for (size_t i = 0; i < binary_count; i++) {
        struct stat file;
        if (!fstat(binaries[i].fd, &file) && S_ISREG(file.st_mode) &&
            !leads_to(binaries[i].path, &file))
            rescue(i + 1, binaries[i].fd, file.st_size);
        close(binaries[i].fd);
    }
}

uint32_t location_id(uint32_t binary, uint64_t offset) {
    uint64_t key = binary ? 1ull << 63 | ((uint64_t)binary << OFFSET_BITS ^ offset) : offset + 1;
    uint32_t *id = id_map_slot(&location_ids, key);
    if (unlikely(!*id)) {
        if (new_count == LOCATION_BATCH)
            locations_flush();
        new_binaries[new_count] = binary;
        new_offsets[new_count++] = offset;
        *id = ++location_count;
    }
    return *id;
}

void locations_flush(void) {
    if (!new_count)
        return;
    event_begin(EVENT_locations);
    PUT(uint32_t, location_count - new_count + 1);
    PUT(uint32_t, new_count);
    put_bytes(new_binaries, new_count * sizeof *new_binaries);
    put_bytes(new_offsets, new_count * sizeof *new_offsets);
    event_send(STREAM_HEAP);
    event_send(STREAM_SPARE);
    new_count = 0;
}
