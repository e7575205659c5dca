/* --memcheck. The standard functions' blocks are moved to slots of the agent's, and never reach the
 * allocator. Those of its own functions, such as mallocx, stay with it. Once a block has been
 * moved, the mode has HEAP_CHECKED for good, also after the recording has ended.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "heap/allocator.h"
#include "heap/walk.h"
#include "slots.h"

/* Whether new blocks are moved. */
extern HIDDEN bool memcheck_moves;

ALWAYS_INLINE bool memcheck_owns(uintptr_t block) {
    return slots_chunk(arch_data_address(block));
}

struct request {
    size_t size;
    size_t alignment; /* 0 for a block that is not to be moved */
};

/* Call for every new block. Returns one that is zeroed and recorded, or 0 to leave it to the
 * allocator. */
uintptr_t memcheck_allocate(struct request request, enum hook hook, const struct caller *caller);

/* The rest are for an address that memcheck_owns. One that is no live block's is reported, and
 * otherwise ignored. */
void memcheck_free(uintptr_t block, enum hook hook, const struct caller *caller);

size_t memcheck_size(uintptr_t block);

struct resize {
    enum hook hook;
    hook_function *real;
    uintptr_t arguments[6];
    uintptr_t block;
    size_t size;
    bool frees_on_failure;
    bool is_out; /* the block is behind the first argument, and the result is an error number */
    struct caller caller;
};

/* Returns what the function is to return. */
uintptr_t memcheck_resize(struct resize *resize);
