#include "binaries.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/chunk.h"
#include "base/options.h"
#include "base/recording_folder.h"
#include "chunk_folders.h"
#include "kernel_names.h"
#include "ledger.h"
#include "packed.h"
#include "places.h"
#include "segment.h"
#include "send/send.h"
#include "trace.h"

#define LOCATION_BATCH 2048
#define KEPT_FILE_BYTES (4 << 20)
#define KEPT_BYTES (64 << 20)

static struct binary {
    int fd;
    char *path;
    struct timespec modified;
    bool is_kept, is_passing, is_retired;
    uint32_t used_in, copied_in; /* the latest such chunks */
} *binaries;
static size_t binary_count, binary_capacity;
static struct id_map binary_ids, location_ids;
static uint32_t streamed_kernel, python_binary;

static uint32_t new_binaries[LOCATION_BATCH], new_count, location_count;
static uint64_t new_offsets[LOCATION_BATCH];
static uint32_t function_locations[LOCATION_BATCH], function_distances[LOCATION_BATCH],
    function_count;

/* Below /proc/PID/root, an absolute link would lead back to our own root. Needs Linux 5.6. */
static int open_in_root(pid_t pid, const char *path) {
    enum { OPENAT2 = 437, IN_ROOT = 0x10 }; /* missing from older headers */
    uint64_t how[3] = {O_PATH | O_CLOEXEC, 0, IN_ROOT};
    char name[32];
    snprintf(name, sizeof name, "/proc/%d/root", pid);
    int root = open(name, O_PATH | O_CLOEXEC);
    int place = syscall(OPENAT2, root, path, how, sizeof how);
    snprintf(name, sizeof name, "/proc/self/fd/%d", place);
    int fd = place < 0 ? -1 : open_regular(name);
    close(place);
    close(root);
    return fd;
}

int binary_open(pid_t pid, const char *path) {
    char inside[PATH_MAX + 32];
    if (*path != '/')
        return -1;
    snprintf(inside, sizeof inside, "/proc/%d/root%s", pid, path);
    int fd = open_in_root(pid, path);
    fd = fd < 0 ? open_regular(inside) : fd;
    return fd < 0 ? open_regular(path) : fd;
}

static bool leads_to(const char *path, const struct stat *file) {
    struct stat found;
    return !stat(path, &found) && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

static uint32_t add_binary(int fd, char *path, const char *build_id, const struct stat *file) {
    RESERVE(binaries, binary_capacity, binary_count + 1);
    binaries[binary_count++] =
        (struct binary){fd, path, file->st_mtim, .used_in = this_chunk.serial};
    event_begin(EVENT_binary);
    PUT(uint32_t, binary_count);
    put_string(path);
    put_string(build_id);
    PUT(uint64_t, file->st_size);
    PUT(uint64_t, file->st_mtim.tv_sec *SECOND_NS + file->st_mtim.tv_nsec);
    event_send(STREAM_HEAP);
    event_send(STREAM_SPARE);
    return binary_count;
}

uint32_t binary_add_special(const char *name, const char *version) {
    uint32_t id = add_binary(-1, (char *)name, version, &(struct stat){0});
    if (options.read_elsewhere && !strcmp(name, "[kernel]"))
        streamed_kernel = id;
    if (!strcmp(name, "[python]"))
        python_binary = id;
    return id;
}

uint32_t binary_add_passing(const char *name) {
    uint32_t id = binary_add_special(name, "");
    binaries[id - 1].is_passing = true;
    return id;
}

void binary_retire(uint32_t id) {
    binaries[id - 1].is_retired = true;
    binary_use(id, 0); /* so that the end of this chunk forgets it */
}

bool binary_is_retired(uint32_t id) {
    return binaries[id - 1].is_retired;
}

bool binary_is_lasting(uint32_t id) {
    return id && !binaries[id - 1].is_passing;
}

void binary_use(uint32_t id, uint64_t offset) {
    if (!id)
        return;
    if (id == python_binary)
        ledger_recall(OF_FUNCTION, offset >> 32);
    ledger_recall(OF_BINARY, id);
    binaries[id - 1].used_in = this_chunk.serial;
}

static bool is_elf(const struct binary *binary, struct stat *file) {
    char magic[4];
    return !fstat(binary->fd, file) && S_ISREG(file->st_mode) &&
           pread(binary->fd, magic, 4, 0) == 4 && !memcmp(magic, "\177ELF", 4);
}

static void keep_if_small(uint32_t id) {
    static off_t kept_bytes;
    struct binary *binary = &binaries[id - 1];
    struct stat file;
    if (binary->is_kept || !is_elf(binary, &file) ||
        file.st_size > MIN(KEPT_FILE_BYTES, KEPT_BYTES - kept_bytes))
        return;
    binary_save(id, binary->fd, file.st_size);
    binary->is_kept = true;
    kept_bytes += file.st_size;
}

static uint64_t key_of(struct binary_name name) {
    return hash_bytes(hash_bytes(1, name.path, strlen(name.path)), name.build_id,
                      name.build_id_size);
}

uint32_t binary_find(struct binary_name name) {
    uint32_t id = name.build_id_size ? id_map_find(&binary_ids, key_of(name) | 1) : 0;
    return id && binaries[id - 1].fd >= 0 ? id : 0;
}

uint32_t binary_id(struct binary_name name, pid_t pid, int given) {
    uint64_t key = key_of(name);
    uint32_t *id = name.build_id_size ? id_map_slot(&binary_ids, key | 1) : NULL;
    if (id && *id) {
        if (binaries[*id - 1].fd < 0 && given >= 0)
            binaries[*id - 1].fd = fcntl(given, F_DUPFD_CLOEXEC, 0);
        return *id;
    }

    int fd = given >= 0 ? fcntl(given, F_DUPFD_CLOEXEC, 0) : pid ? binary_open(pid, name.path) : -1;
    struct stat file = {0};
    if (fd >= 0)
        fstat(fd, &file);
    else if (!id && !pid) /* with no time at all, the reader would take any file at that path */
        file.st_mtim.tv_nsec = 1;
    if (!id) { /* without a build id, only the file itself tells two builds apart */
        key = hash_bytes(hash_step(key, file.st_ino), &file.st_mtim, sizeof file.st_mtim);
        id = id_map_slot(&binary_ids, key | 1);
    }
    if (*id) {
        close(fd);
        return *id;
    }
    char *path = leads_to(name.path, &file) ? realpath(name.path, NULL) : NULL;
    char build_id[2 * BUILD_ID_MAX + 1] = "";
    for (size_t i = 0; i < name.build_id_size; i++)
        sprintf(build_id + 2 * i, "%02x", name.build_id[i]);
    *id = add_binary(fd, path ? path : copy_string(name.path), build_id, &file);
    if (options.read_elsewhere && !name.build_id_size) /* no file there could be vouched for */
        keep_if_small(*id);
    return *id;
}

void binary_save(uint32_t id, int fd, off_t size) {
    binaries[id - 1].copied_in = this_chunk.serial;
    if (sending.is_on) {
        send_binary(id, fd, size);
        return;
    }
    const char *name = binary_copy_name(id);
    mkdirat(files_fd, "binaries", 0700);
    int copy = openat(files_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    off_t done = 0;
    while (copy >= 0 && done < size && sendfile(copy, fd, &done, size - done) > 0)
        ;
    if (done < size) {
        unlinkat(files_fd, name, 0);
        binaries[id - 1].copied_in = 0;
    }
    close(copy);
}

static bool is_unchanged(const struct binary *binary, const struct stat *file) {
    return !memcmp(&file->st_mtim, &binary->modified, sizeof binary->modified);
}

void binary_keep(uint32_t id) {
    const char *path = binaries[id - 1].path;
    bool is_packaged = !strncmp(path, "/usr/", 5) || !strncmp(path, "/lib", 4);
    if (!is_packaged && !options.read_elsewhere)
        keep_if_small(id);
}

void binaries_save_unreachable(void) {
    for (size_t i = 0; i < binary_count; i++) {
        struct binary *binary = &binaries[i];
        struct stat file;
        /* Earlier chunks need a copy that is newer than they are, or none at all. */
        bool lacks_copy = !binary->is_kept || binary->copied_in < binary->used_in;
        if (lacks_copy && binary->fd >= 0 && is_elf(binary, &file) &&
            (binary->is_kept || !leads_to(binary->path, &file))) {
            binary_save(i + 1, binary->fd, file.st_size);
            binary->is_kept = true;
        }
    }
}

void binaries_end_chunk(void) {
    locations_flush();
    binaries_save_unreachable();
    if (streamed_kernel && binaries[streamed_kernel - 1].used_in == this_chunk.serial)
        kernel_names_send(streamed_kernel);
    places_sweep();
    for (size_t i = 0; i < binary_count; i++)
        if (binaries[i].is_retired && binaries[i].used_in == this_chunk.serial)
            ledger_forget(OF_BINARY, i + 1);
}

void binaries_begin_chunk(void) {
    uint32_t before = this_chunk.serial - 1;
    for (size_t i = 0; i < binary_count; i++) {
        struct binary *binary = &binaries[i];
        if (binary->is_kept && binary->copied_in == before && binary->used_in == before &&
            (sending.is_on ? send_carry(i + 1) : chunk_folders_carry(files_fd, i + 1)))
            binary->copied_in = this_chunk.serial;
    }
}

void binaries_name_whole_run(void) {
    if (this_chunk.serial <= 1)
        return;
    binaries_save_unreachable();
    places_use_all();
    locations_flush();
    for (size_t i = 0; i < binary_count; i++) /* the earlier chunks have their own copies */
        binaries[i].used_in = 0;
}

void binaries_rescue(void) {
    binaries_save_unreachable();
    for (size_t i = 0; i < binary_count; i++) {
        struct binary *binary = &binaries[i];
        struct stat file;
        bool is_in_place = is_elf(binary, &file) && leads_to(binary->path, &file);
        if (binary->is_kept && !options.read_elsewhere && !this_chunk.serial && is_in_place &&
            is_unchanged(binary, &file))
            unlinkat(files_fd, binary_copy_name(i + 1), 0);
        close(binary->fd);
    }
    unlinkat(files_fd, "binaries", AT_REMOVEDIR); /* if it is empty */
    kernel_names_send(streamed_kernel);
}

uint32_t location_id_noting(uint32_t binary, uint64_t offset, bool *is_new) {
    uint32_t found, *id = &found;
    if (unlikely(this_chunk.serial))
        found = places_find(binary, offset);
    else
        id = id_map_slot(&location_ids, hash_step(0, binary + 1ull) ^ offset);
    if (unlikely(*is_new = !*id)) {
        if (new_count == LOCATION_BATCH)
            locations_flush();
        new_binaries[new_count] = binary;
        new_offsets[new_count++] = offset;
        *id = ++location_count;
        if (binary && binary == streamed_kernel)
            kernel_names_want(offset);
        if (this_chunk.serial)
            places_add(*id, binary, offset);
    }
    return *id;
}

uint32_t location_id(uint32_t binary, uint64_t offset) {
    return location_id_noting(binary, offset, &(bool){false});
}

static void flush_functions(void) {
    event_begin(EVENT_functions);
    const struct packed_column columns[] = {PACKED(function_locations, function_count),
                                            PACKED(function_distances, function_count)};
    put_packed(columns, COUNT_OF(columns));
    event_send(STREAM_CPU);
    function_count = 0;
}

void location_set_function(uint32_t location, uint32_t distance) {
    places_set_function(location, distance);
    if (function_count == LOCATION_BATCH)
        flush_functions();
    function_locations[function_count] = location;
    function_distances[function_count++] = distance;
}

void location_set_label(uint32_t location, const char *name) {
    event_begin(EVENT_label);
    PUT(uint32_t, location);
    put_string(name);
    event_send(STREAM_CPU);
}

void locations_send(uint32_t first, const uint32_t *in, const uint64_t *offsets, uint32_t count) {
    const struct packed_column columns[] = {PACKED(in, count),
                                            PACKED(offsets, count, .keys_back = 1)};
    event_begin(EVENT_locations);
    PUT(uint32_t, first);
    put_packed(columns, COUNT_OF(columns));
    event_send(STREAM_HEAP);
    event_send(STREAM_SPARE);
}

void locations_flush(void) {
    places_flush();
    if (function_count)
        flush_functions();
    if (!new_count)
        return;
    locations_send(location_count - new_count + 1, new_binaries, new_offsets, new_count);
    new_count = 0;
}
