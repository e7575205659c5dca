/* Lets `forktail control` and live views work on the relay's copy of a recording: what is asked
 * there is put to the collector's own control socket. The answer goes into the spool, and so
 * arrives after whatever the request has caused to be written. */
#pragma once

#include "base/support.h"

void requests_pass_on(uint64_t number, const uint8_t *text, size_t size);

/* Sends the answers that have been given, and forgets the rest. */
void requests_finish(void);
