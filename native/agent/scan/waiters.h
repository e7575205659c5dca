/* A thread that is asleep in one of libc's functions that only wait. Their frames lie over those of
 * the program's earlier calls, and leave most of what those held untouched. So do the registers
 * that a call need not preserve. Neither holds anything of the program's but the call's own
 * arguments. */
#pragma once

#include "door.h"
#include "marker.h"
#include "unwind/full.h"

/* For such a thread, moves `unwinder` from its registers to the program's own frame, and clears all
 * that does not count in `thread`. Otherwise it changes nothing. Call inside memory_guarded. */
void waiter_leave_libc(struct marker *marker, struct stopped_thread *thread,
                       struct unwinder *unwinder);
