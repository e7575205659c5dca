/* The kernel's samples. Each is unwound while it is still in its ring, and only its stack is kept.
 */
#pragma once

#include "rings.h"

#define TICK_FIELDS \
    (PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

extern const struct ring_reader tick_reader;

/* Counts the losses that no record has told of. Call after the last drain. */
void ticks_finish(void);
