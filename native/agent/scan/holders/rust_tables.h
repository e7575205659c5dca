#pragma once

#include "heap/blocks.h"

/* Rust's hash tables are held by their control bytes: one for each of the buckets, which come
 * before them, and a group more. That has 16 with SSE2, and is otherwise a word. `least` is
 * the fewest buckets that count. */
static inline bool is_control_bytes(const struct block *block, uintptr_t pointer, size_t least) {
    size_t offset = pointer - block->start, rest = block->size - offset;
    size_t buckets =
        rest - ((rest - sizeof pointer) & (rest - sizeof pointer - 1) ? 16 : sizeof pointer);
    return buckets >= least && buckets <= offset && !((buckets | offset) & (buckets - 1));
}
