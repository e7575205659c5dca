#include "log.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "output/binaries.h"
#include "output/python_names.h"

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
    generated_finish(&log->generated);
    space_deinit(&log->space);
    munmap(log->segment, log->mapped);
    if (log->exe_fd >= 0)
        close(log->exe_fd);
    free(log->threads.items);
    free(log->waiting_sites.items);
    free(log->site_offsets.entries);
    free(log->exe);
    free(log->binaries);
    free(log->errors);
    free(log->python_functions.entries);
    free(log->cells.items);
    free(log->verdicts.items);
    free(log->holders.items);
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

struct record log_peek(struct log *log) {
    if (!reach(log, log->next + sizeof(struct record)))
        return (struct record){0, 0};
    const struct record *record = log_at(log, log->next);
    uint32_t type = LOAD(record->type), size = LOAD(record->size);
    bool sound = size % 8 == 0 && reach(log, (uint64_t)log->next + size);
    return (struct record){sound ? size : 0, type};
}

void *log_copy_record(const struct log *log, uint32_t size) {
    return memcpy(allocate(size + 2), log_at(log, log->next), size);
}

struct image_record *log_read_image(struct log *log) {
    struct record header = log_peek(log);
    if (header.type != RECORD_IMAGE || header.size < sizeof(struct image_record) ||
        header.size > SEGMENT_FIRST_WINDOW)
        return NULL;
    struct image_record *record = log_copy_record(log, header.size);
    record->length = MIN(record->length, header.size - sizeof *record);
    record->text[record->length] = 0;
    log->next += header.size;
    return record;
}

/* The mappings tell of a jitdump that no hook saw, and of a second view of the executable, such as
 * V8 makes of its built-in functions. */
static uint32_t locate_outside_modules(struct log *log, uint64_t address) {
    if (!log->generated.binary) {
        const struct image_record *image = (const void *)log->segment->log;
        generated_begin(&log->generated,
                        (struct generator){log->pid, log->pid, image->pid, image->time_ns});
        space_read(&log->space, log->pid);
        generated_find_dump(&log->generated, &log->space);
    }
    const struct code *code = space_find(&log->space, address);
    return code && code->object && log->exe_binary && !strcmp(code->object->path, log->exe)
               ? location_id(log->exe_binary, address - code->bias)
               : location_id(log->generated.binary, address);
}

/* Its id, or 0 unless the log has a sound function_record at `offset`. */
static uint32_t read_function(const struct log *log, uint32_t offset) {
    union {
        struct function_record record;
        char bytes[sizeof(struct function_record) + PYTHON_FILE_BYTES + PYTHON_NAME_BYTES + 2];
    } copy = {0};
    if (offset < offsetof(struct segment, log) || offset >= log->mapped)
        return 0;
    memcpy(&copy, log_at(log, offset), MIN(sizeof copy.bytes - 2, log->mapped - offset));
    const char *file = copy.bytes + offsetof(struct function_record, text);
    return copy.record.header.type == RECORD_FUNCTION
               ? python_function_id(file, file + strlen(file) + 1, copy.record.first_line)
               : 0;
}

static uint32_t locate_in_python(struct log *log, uint64_t frame) {
    uint32_t offset = (frame & FRAME_OFFSET_MASK) >> FRAME_LINE_BITS << 3;
    uint32_t *function = id_map_slot(&log->python_functions, offset | 1);
    *function = *function ? *function : read_function(log, offset);
    return python_location(*function, frame & ((1u << FRAME_LINE_BITS) - 1));
}

uint32_t log_locate(struct log *log, uint64_t frame) {
    if (frame >= FRAME_PYTHON)
        return locate_in_python(log, frame);
    size_t module = frame >> FRAME_MODULE_SHIFT;
    uint32_t binary = module && module < log->binary_capacity ? log->binaries[module] : 0;
    if (frame == FRAME_HIDDEN)
        return 0;
    return module ? location_id(binary, frame & FRAME_OFFSET_MASK)
                  : locate_outside_modules(log, frame);
}

uint32_t log_locate_variable(struct log *log, uint64_t place) {
    size_t module = place >> FRAME_MODULE_SHIFT;
    return variable_id(module && module < log->binary_capacity ? log->binaries[module] : 0,
                       place & (VARIABLE_IN_TLS - 1), place & VARIABLE_IN_TLS);
}

void extents_add(struct extents *extents, uint32_t offset, uint32_t size) {
    RESERVE(extents->items, extents->capacity, extents->count + 1);
    extents->items[extents->count++] = (struct extent){offset, size};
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
