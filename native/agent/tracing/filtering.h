/* --filter, for the tracepoints of this program. Safe in a signal handler, after fork and under
 * threads. */
#pragma once

#include "filter.h"

/* Binds the present filters to a tracepoint, and leaves NULL if none is for it. A filter is never
 * freed, since a thread may be in it when an attach brings others. Returns false if there was no
 * memory, and then no event passes. */
bool filtering_bind(const struct filter **place, const struct description *description,
                    const char *text);

bool filtering_passes(const struct filter *filter, const uint64_t *words);
