/* Takes what keeps a scan's blocks alive from an image's log to the trace. */
#pragma once

#include "segments/log.h"

/* Call after sites_write, and before the event that ends the scan. */
void holders_write(struct log *log, uint32_t scan);
