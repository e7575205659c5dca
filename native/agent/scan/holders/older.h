/* The heap from before an attach. Its blocks are unknown, but they lead from the variables to the
 * new ones.
 *
 * So every address in it that something points to is taken for the start of a block. glibc's header
 * then gives the size. With other allocators, a block is taken to reach to the next such address.
 * Call inside memory_guarded. */
#pragma once

#include "scan/roots.h"
#include "store.h"

struct older {
    struct array ranges;
    struct range last;   /* the one in which something was last found */
    struct range bounds; /* of them all */
    struct shadow spans; /* for every 32 words: a bit for each start, and where their numbers are */
    struct array numbers; /* of the starts' nodes */
};

/* Reads all of the program's memory. */
enum cause older_survey(struct older *older, const struct roots *roots);

/* Where the number of the node that starts there is kept, or NULL if none can. */
uint32_t *older_find(struct older *older, uintptr_t pointer);

/* Call only for the pointer that older_find has last found. */
size_t older_size(struct older *older, uintptr_t start);
