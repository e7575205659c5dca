/* A thread's Python frames, in the form that stacks have in the log.
 *
 * A chain belongs to one thread state. Safe in a signal handler, after fork and under threads. */
#pragma once

#include "interpreter.h"

#define CHAIN_NAMES 1024

struct link {
    uint64_t frame; /* as in site_record */
    uintptr_t anchor;
};

struct chain {
    struct link *links; /* innermost first */
    size_t count;
    enum python_end end;

    struct python_frame *frames;
    size_t capacity;
    uint64_t epoch;
    struct python_lines lines;
    struct naming {
        uint64_t key, frame;
    } names[CHAIN_NAMES];
    char file[PYTHON_FILE_BYTES], name[PYTHON_NAME_BYTES];
};

/* What is known by an address holds for as long as this stays the same. */
uint64_t chain_epoch(void);

/* Leaves no links if the state has no frames, or cannot be read. */
void chain_read(struct chain *chain, const struct interpreter *interpreter,
                struct python_memory *memory, uintptr_t state);
