/* Reads a thread's Python frames out of another process, as addresses.
 *
 * A reading shares nothing with any other, so each of the collector's threads may make its own. */
#pragma once

#include "base/support.h"
#include "python.h"

#define BLOCK_BYTES 1024
#define BLOCKS 32

/* The blocks of memory that a thread's last reading needed. The next one fetches them in one system
 * call, which is cheaper, and leaves a running thread little time to change them. */
struct plan {
    uint32_t count;
    uintptr_t blocks[BLOCKS];
};

struct reading {
    struct python_memory memory;
    pid_t tid;
    struct plan held;
    bool is_used[BLOCKS];
    uint32_t latest;
    size_t reads_left;
    size_t fetches; /* of single blocks, since the last reading_rest */
    uint8_t bytes[BLOCKS][BLOCK_BYTES];

    uintptr_t state; /* the innermost thread state, or 0 if none was found */
    enum python_end end;
    size_t count, capacity;
    struct python_frame *frames; /* innermost first */
};

/* Forgets all that was fetched. `plan` may be NULL. */
void reading_begin(struct reading *reading, pid_t tid, const struct plan *plan);
void reading_take(struct reading *reading, const struct python *python, uintptr_t state);
void reading_make_plan(const struct reading *reading, struct plan *plan);
void reading_deinit(struct reading *reading);

/* How long to pause, so that all that it has fetched since the last call is a small part of the
 * time. The frames that it kept are no guide, since it may have passed a million more. */
uint64_t reading_rest(struct reading *reading);

/* The anchor of a thread state's innermost frame, or 0. */
uintptr_t reading_anchor(struct reading *reading, const struct python *python, uintptr_t state);

/* For a thread that is stopped with its stack pointer at `sp`. `likely` is a state, or 0. */
void reading_take_stopped(struct reading *reading, const struct python *python, pid_t tid,
                          uintptr_t sp, uintptr_t likely);
