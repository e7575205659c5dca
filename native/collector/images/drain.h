/* Moves events from every image's chunks to the trace. */
#pragma once

#include "base/support.h"

enum drained { DRAINED_NOTHING, DRAINED_ALL, DRAINED_SOME };

/* Stops after a while, so that a flood of events does not keep the collector from its other work.
 */
enum drained drain_events(void);

/* Everything that has been written by now. */
void drain_all_events(void);
