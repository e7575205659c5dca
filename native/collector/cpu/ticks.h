/* The kernel's samples. Each is unwound while it is still in its ring, and only its stack is kept.
 */
#pragma once

#include "perf/rings.h"

extern const struct ring_reader tick_reader;

/* Counts the losses that no record has told of. Call after the last drain. */
void ticks_finish(void);
