#include "log.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "heap/leak_rules.h"
#include "heap/sites.h"
#include "output/binaries.h"
#include "output/trace.h"
#include "tracing/sources.h"

#define SPARE_ADDRESS_SPACE (4u << 20)

/* A segment that cannot be mapped is one gap, but an allocation that fails ends the recording. So
 * segments may not take the last of the address space. */
static bool can_spare(size_t size) {
    size += SPARE_ADDRESS_SPACE;
    void *trial = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && !munmap(trial, size);
}

static bool cannot_shrink(int fd) {
    enum { GET_SEALS = 1034, SEAL_SHRINK = 2 }; /* missing from older headers */
    struct statfs system;
    int seals = fcntl(fd, GET_SEALS);
    return seals >= 0 && seals & SEAL_SHRINK && !fstatfs(fd, &system) &&
           system.f_type == TMPFS_MAGIC;
}

bool log_init(struct log *log, int fd, off_t offset) {
    struct stat file;
    /* Where there are no seals, the best to be had is a file that nobody can open by name. */
    if (fstat(fd, &file) || file.st_size < SEGMENT_FIRST_WINDOW ||
        !(cannot_shrink(fd) || (S_ISREG(file.st_mode) && !file.st_nlink && !kernel_has_memfd())))
        return false;
    if (!can_spare(SEGMENT_FIRST_WINDOW))
        return false;
    void *segment =
        mmap(NULL, SEGMENT_FIRST_WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    if (segment == MAP_FAILED)
        return false;
    *log = (struct log){.segment = segment,
                        .mapped = SEGMENT_FIRST_WINDOW,
                        .file_size = MIN(file.st_size, SEGMENT_MAX_BYTES),
                        .next = offsetof(struct segment, log),
                        .exe_fd = -1};
    return true;
}

void log_deinit(struct log *log) {
    munmap(log->segment, log->mapped);
    if (log->exe_fd >= 0)
        close(log->exe_fd);
    free(log->threads.items);
    free(log->waiting_sites.items);
    free(log->exe);
    free(log->binaries);
    free(log->cells.items);
    free(log->verdicts.items);
}

static bool reach(struct log *log, uint64_t end) {
    if (end <= log->mapped)
        return true;
    size_t size = MIN(MAX(end, 4ull * log->mapped), log->file_size);
    void *moved = end <= size && can_spare(size - log->mapped)
                      ? mremap(log->segment, log->mapped, size, MREMAP_MAYMOVE)
                      : MAP_FAILED;
    log->is_out_of_reach = moved == MAP_FAILED && end <= size;
    if (moved == MAP_FAILED)
        return false;
    log->segment = moved;
    log->mapped = size;
    return true;
}

/* The next record, whose type is 0 while it is being written. Its size is 0 if there is none. */
static struct record peek(struct log *log) {
    if (!reach(log, log->next + sizeof(struct record)))
        return (struct record){0, 0};
    const struct record *record = log_at(log, log->next);
    uint32_t type = LOAD(record->type), size = LOAD(record->size);
    bool sound = size % 8 == 0 && reach(log, (uint64_t)log->next + size);
    return (struct record){sound ? size : 0, type};
}

static void *copy_record(const struct log *log, uint32_t size) {
    return memcpy(allocate(size + 2), log_at(log, log->next), size);
}

struct image_record *log_read_image(struct log *log) {
    struct record header = peek(log);
    if (header.type != RECORD_IMAGE || header.size < sizeof(struct image_record) ||
        header.size > SEGMENT_FIRST_WINDOW)
        return NULL;
    struct image_record *record = copy_record(log, header.size);
    record->length = MIN(record->length, header.size - sizeof *record);
    record->text[record->length] = 0;
    log->next += header.size;
    return record;
}

static const char *exe_path(struct log *log) {
    if (!log->exe) {
        char link[32];
        if (log->exe_fd >= 0)
            snprintf(link, sizeof link, "/proc/self/fd/%d", log->exe_fd);
        else
            snprintf(link, sizeof link, "/proc/%d/exe", log->pid);
        if (readlink(link, log->exe = allocate(PATH_MAX), PATH_MAX - 1) > 0)
            strip_deleted(log->exe);
    }
    return log->exe;
}

static void read_module(struct log *log, uint32_t size) {
    if (size <= sizeof(struct module_record) || size > sizeof(struct module_record) + 2 * PATH_MAX)
        return;
    struct module_record *module = copy_record(log, size);
    bool is_exe = !*module->path;
    struct binary_name name = {is_exe ? exe_path(log) : module->path, module->build_id,
                               MIN(module->build_id_size, BUILD_ID_MAX)};
    RESERVE(log->binaries, log->binary_capacity, module->id + 1u);
    if (is_exe && !log->exe_binary) {
        log->exe_binary = binary_id(name, log->pid, log->exe_fd);
        close(log->exe_fd);
        log->exe_fd = -1;
    }
    log->binaries[module->id] = is_exe ? log->exe_binary : binary_id(name, log->pid, -1);
    leak_rules_name_binary(log->binaries[module->id], module->path + strlen(module->path) + 1);
    free(module);
}

uint32_t log_locate(const struct log *log, uint64_t frame) {
    size_t module = frame >> FRAME_MODULE_SHIFT;
    uint32_t binary = module && module < log->binary_capacity ? log->binaries[module] : 0;
    return frame == FRAME_HIDDEN ? 0 : location_id(binary, frame & FRAME_OFFSET_MASK);
}

static void read_unknown(const struct log *log) {
    static const char *const kinds[] = {
#define X(name, text) text,
        UNKNOWN_KINDS(X)
#undef X
    };
    struct unknown_record *record = copy_record(log, sizeof *record);
    event_begin_task(EVENT_heap_unknown, now_ns(), log->image, log->pid);
    put_string(kinds[record->kind < COUNT_OF(kinds) ? record->kind : UNKNOWN_FUNCTION]);
    put_string(record->name);
    event_send(STREAM_HEAP);
    free(record);
}

void extents_add(struct extents *extents, uint32_t offset, uint32_t size) {
    RESERVE(extents->items, extents->capacity, extents->count + 1);
    extents->items[extents->count++] = (struct extent){offset, size};
}

void log_drain(struct log *log, bool writers_gone) {
    struct record record;
    for (; (record = peek(log)).size && (record.type || writers_gone); log->next += record.size) {
        if (record.type == RECORD_SITE) {
            sites_read(log, record.size);
        } else if (record.type == RECORD_MODULE) {
            read_module(log, record.size);
        } else if (record.type == RECORD_NOTICE) {
            notices_read_record(&log->notices, log_at(log, log->next), record.size);
        } else if (record.type == RECORD_RULES) {
            leak_rules_write(log->image, log_at(log, log->next), record.size);
        } else if (record.type == RECORD_UNKNOWN && record.size >= sizeof(struct unknown_record)) {
            read_unknown(log);
        } else if (record.type == RECORD_CELLS) {
            extents_add(&log->cells, log->next, record.size);
        } else if (record.type == RECORD_VERDICTS &&
                   record.size >= sizeof(struct verdicts_record)) {
            extents_add(&log->verdicts, log->next, record.size);
        } else if (record.type == RECORD_THREAD && record.size >= sizeof(struct thread_record)) {
            extents_add(&log->threads, log->next, record.size);
        } else {
            source_read_record(log, record);
        }
    }
    log->is_stalled = record.size;
}

uint64_t log_live_bytes(const struct log *log) {
    uint64_t total = PEEK(log->segment->live_bytes);
    for (size_t i = 0; i < log->threads.count; i++)
        total += PEEK(((const struct thread_record *)log_at(log, log->threads.items[i].offset))
                          ->pending_bytes);
    /* Pending bytes pass through zero all the time, and a read between the halves is 4 GiB out. */
    if (PEEK(log->segment->is_narrow) &&
        ((int64_t)total < INT32_MIN || (int64_t)total > UINT32_MAX))
        return (uint32_t)total;
    return MAX((int64_t)total, 0);
}
