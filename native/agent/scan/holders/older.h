/* The heap from before an attach. Its blocks are unknown, but they lead from the variables to the
 * new ones.
 *
 * glibc's headers give their bounds. Elsewhere, every address that something points to is taken for
 * the start of a block, which reaches to the next such address.
 * Call inside memory_guarded. */
#pragma once

#include "scan/roots.h"
#include "store.h"

struct older {
    struct array ranges, chunks;
    struct range last;   /* the one in which something was last found */
    struct range bounds; /* of them all */
    struct shadow spans; /* for every 32 words: a bit for each start, and where their numbers are */
    struct array numbers; /* of the starts' nodes */
};

/* Reads all of the program's memory. */
enum cause older_survey(struct older *older, const struct roots *roots);

/* Moves a pointer to the start of its node. Returns where that one's number is kept, or NULL if it
 * leads to none. */
uint32_t *older_find(struct older *older, uintptr_t *start);

/* Call only for the pointer that older_find has last found. */
size_t older_size(struct older *older, uintptr_t start);
