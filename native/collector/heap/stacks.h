/* Writes sites' stacks in batches. Within a batch, a stack gives only the frames in which it
 * differs from the one before; each batch stands alone, so a lost packet costs only its own sites.
 */
#pragma once

#include "base/support.h"
#include "segment.h"

/* `frames` are location ids, outermost first. */
void stacks_add(uint32_t image, const struct site_record *site, const uint32_t *frames,
                size_t count);

/* Call before turning to another image. */
void stacks_flush(void);
