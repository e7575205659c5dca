/* Reads one image's log. The program can write anything there at any time, so each number is read
 * once and checked before it is used. */
#pragma once

#include "base/support.h"
#include "notices.h"
#include "segment.h"
#include "unwind/generated.h"

/* The place of a record in the segment. */
struct extent {
    uint32_t offset;
    uint32_t size;
};

struct extents {
    struct extent *items;
    size_t count, capacity;
};

void extents_add(struct extents *extents, uint32_t offset, uint32_t size);

struct log {
    struct segment *segment; /* moves as the mapping grows */
    size_t mapped, file_size;
    uint32_t next; /* the first record not yet read */
    uint32_t image;
    pid_t pid;
    int exe_fd; /* until the executable is among the binaries */
    char *exe;
    uint32_t exe_binary;
    struct notice_reader notices;

    uint32_t *binaries; /* by module id */
    size_t binary_capacity;
    struct id_map python_functions; /* by the offset of the record */
    struct generated_code generated;
    struct space space;             /* as it was at the first frame that is in no module */
    uint32_t first_site, last_site; /* 0 while there are none */
    struct extents threads, cells, verdicts, holders;
    struct extents waiting_sites; /* these three are heap/sites.c's */
    struct id_map site_offsets;
    size_t borrowed_frames;
    struct logged_error {
        uint32_t offset, size, written_count;
        uint32_t count_before, told_in; /* the count when this chunk began, and a chunk */
    } *errors;                          /* these four are heap/mistakes.c's */
    size_t error_count, error_capacity;
    uint32_t errors_dropped;
    uint64_t coverage_digest; /* of what heap/coverage.c has last written */
    struct source *source;    /* NULL until it has a tracepoint */
    bool is_stalled;          /* by a record that is still being written */
    bool is_out_of_reach;     /* the rest could not be mapped */
};

/* Maps the segment, which is at `offset` in the annex, and otherwise at 0. Returns false if it
 * cannot, or if `fd` could be cut short under us. */
bool log_init(struct log *log, int fd, off_t offset);
void log_deinit(struct log *log);

/* Returns a copy of the first record, with a NUL after its text, or NULL. */
struct image_record *log_read_image(struct log *log);

/* The next record, whose type is 0 while it is being written. Its size is 0 if there is none. */
struct record log_peek(struct log *log);

/* A copy of the next record, followed by two NULs. */
void *log_copy_record(const struct log *log, uint32_t size);

static inline const void *log_at(const struct log *log, uint32_t offset) {
    return (const char *)log->segment + offset;
}

/* The location id of one of the agent's frames. */
uint32_t log_locate(struct log *log, uint64_t frame);
/* The same for a place in a variable, or 0. */
uint32_t log_locate_variable(struct log *log, uint64_t place);

uint64_t log_live_bytes(const struct log *log);
