/* A block's tag, as a scan sees it. Every block starts out as lost. */
#pragma once

#include "heap/blocks.h"

#define EVERYWHERE ((struct range){0, UINTPTR_MAX})

ALWAYS_INLINE uint32_t site_of(const struct block *block) {
    return *block->tag >> SITE_SHIFT;
}

ALWAYS_INLINE enum verdict mark_of(const struct block *block) {
    return (*block->tag & MARK_MASK) >> MARK_SHIFT;
}

ALWAYS_INLINE void set_mark(const struct block *block, enum verdict mark) {
    *block->tag = (*block->tag & ~MARK_MASK) | mark << MARK_SHIFT;
}
