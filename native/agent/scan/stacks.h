/* Which of the threads' memory is a root. A living thread's stack is one from its stack pointer up,
 * and so is its TLS. Of an ended thread, only the result that is still to be collected counts.
 *
 * The bounds come from each thread's descriptor, since the kernel may have merged its stack with
 * any neighbour. Call with the other threads stopped, inside memory_guarded. */
#pragma once

#include "marker.h"
#include "world/world.h"

struct living_thread {
    struct registers registers;           /* of its innermost frame that counts */
    const struct stopped_thread *stopped; /* NULL for the calling one */
    uintptr_t pointer;
    uintptr_t lowest_live; /* where its frames begin, or 0 */
    int tid;
};

struct stacks {
    const struct world *world;
    const struct registers *own; /* of the calling thread, unless `world` has it; else NULL */
    struct living_thread *living;
    size_t living_count;
    bool main_has_ended;

    uintptr_t *begins, *ends; /* of the dead memory but the main stack's, in order */
    size_t count, capacity;
    struct range memory; /* that holds them, unless they are few */
    uintptr_t few[128];
};

/* Fills in all but the first two fields. It marks the blocks that libc keeps for threads, and what
 * it keeps for their creators. Returns false if memory has run out. */
bool stacks_survey(struct stacks *stacks, struct marker *marker);
void stacks_deinit(struct stacks *stacks);

/* The first dead range that ends after `address`, or an empty one. */
struct range stacks_dead_from(const struct stacks *stacks, uintptr_t address);

/* The dead part of the mapping that has the main thread's stack. */
struct range stacks_dead_in_main(const struct stacks *stacks, struct range mapping);

/* Whether `address` is in the frames of a living thread. */
bool stacks_hold(const struct stacks *stacks, uintptr_t address);

/* If it is, where that thread's stack and descriptor end; else 0. */
uintptr_t stacks_end_of(const struct stacks *stacks, uintptr_t address);

/* Whether the frames of a living thread begin in `range`. */
bool stacks_run_in(const struct stacks *stacks, struct range range);
