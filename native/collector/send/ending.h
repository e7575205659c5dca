/* The last of a stream: waiting for the relay to take it, and keeping what it does not take. */
#pragma once

#include "base/support.h"

/* For a recording that has ended. `refill` adds its last frames to the spool, as there is room.
 * Reports what became of them. */
void ending_deliver(const char *folder, void (*refill)(void));

/* Sends what an earlier collector kept in the file that unsent_open has opened. Returns whether the
 * relay has all of it; link_status says the rest. */
bool ending_resume(void);
