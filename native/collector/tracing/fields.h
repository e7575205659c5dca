/* Copies an event's fields from a chunk to a packet. The program can change the chunk at any time,
 * so each count is read once, and whatever it does the packet stays valid. */
#pragma once

#include "cursor.h"
#include "description.h"

/* Returns the end of what it wrote, which is at most four times what it read, and
 * MAX_EVENT_RUN_BYTES more. */
uint8_t *fields_copy(uint8_t *out, struct cursor *in, const struct description *description);

/* Writes text with a NUL after it. A byte that is not part of valid UTF-8 becomes \xNN. */
uint8_t *text_copy(uint8_t *out, const uint8_t *text, size_t size);
