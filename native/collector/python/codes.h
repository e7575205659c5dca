/* Copies of a process's code objects, from which frames are named even when it has gone.
 *
 * A code object may be freed, and another made at its address, with its strings where the old ones
 * were. So a copy is compared with the process, texts and all, before it names a frame. */
#pragma once

#include "base/support.h"
#include "python.h"

struct call_path;

struct code_copy {
    uintptr_t address;
    uint32_t copy; /* as in a python_frame */
    struct python_code head;
    uintptr_t bytecode;
    size_t units;
    bool is_stale;     /* it has been found to differ from the process */
    bool is_successor; /* other code has been seen at its address */
    uint64_t learnt_at;
    struct call_path *paths;

    uint64_t checked; /* the rest is for codes.c */
    struct excerpt {
        uintptr_t address;
        uint32_t size;
        uint8_t *bytes;
    } excerpts[3];
    char *file, *name;
    uint32_t function, *locations;
    struct python_lines *marks; /* places in its table of lines, at even steps */
};

struct codes {
    struct code_copy **items;
    size_t count, capacity;
    size_t bytes; /* that their tables may come to */
    struct id_map by_address;
    uint64_t round;
};

struct code_source {
    struct codes *codes;
    const struct python *python;
    pid_t tid;
};

/* Each copy is compared at most once from one call of this to the next. */
static inline void codes_begin_round(struct codes *codes) {
    codes->round++;
}

/* Sets `found` for each frame, to NULL if it has no code. */
void codes_find(const struct code_source *source, const struct python_frame *frames, size_t count,
                struct code_copy **found);

/* Marks those that are stale. If the process has gone, none is. Entries may be NULL. */
void codes_check(const struct code_source *source, struct code_copy *const *copies, size_t count);

/* As python_instruction. */
long code_instruction(const struct python *python, const struct code_copy *code,
                      const struct python_frame *frame);

/* A negative `instruction` gives the function with no line. */
uint32_t code_location(const struct python *python, struct code_copy *code, long instruction);

void codes_clear(struct codes *codes);
