/* Writes sites' stacks in batches. Within a batch, a stack gives only the frames in which it
 * differs from the one before; each batch stands alone, so a lost packet costs only its own sites.
 */
#pragma once

#include "base/support.h"
#include "segment.h"

struct site {
    uint32_t number;
    uint16_t allocator; /* enum hook */
    uint16_t end;       /* enum stack_end */
    uint32_t depth;     /* up to STACK_MAX_FRAMES */
};

/* Of an enum hook, or "" if there is no such; and of an enum stack_end. */
const char *stacks_allocator_name(unsigned hook);
const char *stacks_ending_name(enum stack_end end);

/* `frames` are location ids, outermost first. The first `kept` are as in the last call. */
void stacks_add(uint32_t image, struct site site, const uint32_t *frames, size_t kept);

/* Call before turning to another image. */
void stacks_flush(void);
