/* What gives way when the spool fills and the disk takes no more of it, and the count of that.
 *
 * Tracepoints' packets and CPU samples may fill three quarters of the spool, and the collector's
 * other events all of it. What later events refer to never gives way. Binaries, locations and
 * metadata are said once for the whole recording, so they go in regardless. A process's start and
 * stacks are held back while the spool is full, and dropped only if it ends meanwhile, since
 * nothing can refer to them then. So neither grows with the length of an outage. */
#pragma once

#include "trace.h"

enum bulk { BULK_TRACEPOINTS, BULK_SAMPLES, BULKS };

/* Whether there is room for such things; if not, they are counted. True when not streaming. */
bool overflow_admits_bulk(enum bulk bulk, uint64_t count, size_t size);

/* Whether there is room for the collector's other events. True when not streaming. */
bool overflow_has_room(void);

/* Passes one of the collector's events on to trace_put, now or later, or counts it. */
void overflow_sort(enum stream stream, const uint8_t *event, size_t size);

/* Writes the counts that are new, if there is room or it is the last chance. */
void overflow_report(bool is_last);

uint64_t overflow_total(void);
