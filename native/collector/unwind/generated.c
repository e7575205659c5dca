#include "generated.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/maps.h"
#include "base/procfs.h"
#include "jitdump.h"
#include "output/binaries.h"
#include "output/trace.h"

#define FILE_TIME_SLACK 2 /* seconds */
#define LOOK_NS (10 * MILLISECOND_NS)
/* Copying holds up the recording. A part would not do, since it may hide a later name. */
#define LARGEST_MAP (256 << 20)
#define LARGEST_DUMP (1 << 30)
#define DUMP_MAGIC 0x4A695444u

void generated_begin(struct generated_code *code, struct generator who) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/root/tmp", who.live_id);
    code->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (code->folder < 0)
        code->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    code->ns_pid = procfs_status_number(who.pid, "NSpid", who.ns_pid);
    code->user = procfs_status_number(who.pid, "Uid", geteuid());
    struct proc_stat stat = {.started = who.born};
    procfs_stat(who.pid, 0, &stat);
    code->looked_at = stat.started;
    code->since = time(NULL) - (now_ns() - stat.started) / SECOND_NS - FILE_TIME_SLACK;
    code->binary = binary_add_passing("[generated]");
}

/* Anybody may leave a file, or a link to one, under that name, and an earlier process may have had
 * the same pid. */
static bool is_its_own(const struct generated_code *code, const struct stat *file) {
    return S_ISREG(file->st_mode) && (file->st_uid == code->user || !file->st_uid) &&
           file->st_mtime >= code->since;
}

static bool find_map(const struct generated_code *code, char name[32], struct stat *file) {
    snprintf(name, 32, "perf-%d.map", code->ns_pid);
    return !fstatat(code->folder, name, file, AT_SYMLINK_NOFOLLOW) && is_its_own(code, file);
}

static void send_growth(struct generated_code *code, uint64_t size) {
    event_begin(EVENT_generated_growth);
    PUT(uint32_t, code->binary);
    PUT(uint64_t, code->looked_at);
    PUT(uint64_t, now_ns());
    PUT(uint64_t, code->size = size);
    event_send(STREAM_HEAP);
}

void generated_watch(struct generated_code *code) {
    uint64_t now = now_ns();
    if (code->is_watched && now - code->looked_at < LOOK_NS)
        return;
    char name[32];
    struct stat file;
    uint64_t size = find_map(code, name, &file) ? file.st_size : 0;
    if (size != code->size || !code->is_watched)
        send_growth(code, size);
    code->looked_at = now;
    code->is_watched = true;
}

void generated_take_dump(struct generated_code *code, int fd) {
    if (code->has_dump)
        close(fd);
    else
        code->has_dump = (code->dump = fd) >= 0;
}

void generated_find_dump(struct generated_code *code, const struct space *space) {
    for (const struct code *it = space->items; it < space->items + space->count; it++)
        if (it->object && jitdump_is_of(it->object->path, code->ns_pid))
            generated_take_dump(code, fcntl(it->object->file.fd, F_DUPFD_CLOEXEC, 0));
}

void generated_open_dump(struct generated_code *code, pid_t pid, pid_t ns_pid) {
    struct maps maps = maps_open(pid);
    for (struct map_line line; !code->has_dump && maps_next(&maps, &line);)
        if (*line.path == '/' && jitdump_is_of(line.path, ns_pid))
            generated_take_dump(code, binary_open(pid, line.path));
    maps_close(&maps);
}

static bool save(struct generated_code *code, int fd, off_t largest) {
    struct stat file;
    if (fstat(fd, &file) || !is_its_own(code, &file) || !file.st_size || file.st_size > largest)
        return false;
    send_growth(code, file.st_size);
    binary_save(code->binary, fd, file.st_size);
    return true;
}

/* The process chose the path, and may have made it a link to a file that only we can read. */
static bool save_dump(struct generated_code *code) {
    uint32_t magic = 0;
    return code->has_dump && pread(code->dump, &magic, sizeof magic, 0) > 0 &&
           (magic == DUMP_MAGIC || magic == __builtin_bswap32(DUMP_MAGIC)) &&
           save(code, code->dump, LARGEST_DUMP);
}

void generated_save(struct generated_code *code) {
    char name[32];
    struct stat file;
    if (code->binary && !save_dump(code) && find_map(code, name, &file)) {
        int fd = openat(code->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        save(code, fd, LARGEST_MAP);
        close(fd);
    }
    code->is_watched = false; /* so the next chunk is told the map's size too */
}

void generated_finish(struct generated_code *code) {
    generated_save(code);
    if (code->binary) {
        close(code->folder);
        binary_retire(code->binary);
    }
    if (code->has_dump)
        close(code->dump);
    *code = (struct generated_code){0};
}
