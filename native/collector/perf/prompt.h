/* Drains the rings just after a thread's next sample, so that its memory can be read with it.
 *
 * The kernel could wake us for every sample, but only for all processes or none, and at the sampled
 * thread's cost. A busy thread's next sample is one period after its last, so a timer does as well.
 * Waking costs more than all else that a sample needs, so it is rationed. */
#pragma once

#include "base/support.h"

/* Such a thread has had a sample at that time. */
void prompt_after(uint64_t sampled_at);

/* Sleeps, but for those drains. */
void prompt_sleep(uint64_t ns);
