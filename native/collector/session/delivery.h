/* The last of a stream: waiting for the relay to take it, and keeping what it does not take. */
#pragma once

#include "base/support.h"

/* Waits for the rest to be acknowledged, for as long as the relay makes progress, and keeps what
 * is not. Reports what became of it. Does nothing unless the recording is streamed. */
void delivery_finish(void);

/* Sends what an earlier collector kept in the file that unsent_open has opened. Returns whether the
 * relay has all of it; link_status says the rest. */
bool delivery_resume(void);
