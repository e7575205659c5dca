/* LeakSanitizer traces its own process at the exit, and ends it with an error if a sample has one
 * of the threads just then. So such a process is not stopped. */
#pragma once

#include "tracked.h"

/* The first yes for a process becomes a gap. */
bool process_traces_itself(struct process *process);
