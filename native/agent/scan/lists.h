/* Reading ahead in long linked lists.
 *
 * A list gives one address at a time, so its misses cannot overlap. Once a scan has waited for long
 * enough, it finds which word is the link. It then walks many stretches at once, each from one
 * milestone to the next, and writes down the way. That is used only to prefetch, so a wrong guess
 * changes no verdict. Call only inside memory_guarded. */
#pragma once

#include "compiler.h"

struct lists {
    uintptr_t *ways;          /* the stretches' pointers, in lanes of equal length */
    size_t lane_words;        /* 0 in a heap that is too small for this to pay */
    uintptr_t *index;         /* a hash table of the milestones' places in `ways` */
    size_t index_size;        /* a power of two */
    size_t reach;             /* from a pointer to the other cache line that its node may need */
    const uintptr_t *next;    /* the pointer that the scan is expected to follow next */
    const uintptr_t *fetched; /* the first after that which is not on its way into the cache */
    size_t patience;          /* how many more pointers may come unforeseen before a survey */
    size_t allowance;         /* the patience after the next */
};

size_t lists_words(size_t blocks);
void lists_init(struct lists *lists, uintptr_t *memory, size_t blocks);

/* The scan is about to follow this pointer, with few others in hand. */
void lists_pass(struct lists *lists, uintptr_t pointer);
