/* The buffers that the kernel writes perf records to. They are read in place, and in time order
 * across CPUs: a sample must come after the mapping that it struck in. */
#pragma once

#include <linux/perf_event.h>

#include "base/support.h"

/* Every record has these, first in a sample and last in the others. */
#define RECORD_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)
struct record_origin {
    uint32_t pid, tid;
    uint64_t time, event;
};

#define FORMAT_LOST 16 /* PERF_FORMAT_LOST, which older headers lack */

struct ring_reader {
    void (*take)(const struct perf_event_header *record, const struct record_origin *origin);
    /* The kernel owns up to a loss only with its next record, and there may be none. */
    void (*nearly_full)(void);
};

/* The attributes that all of our events share. */
struct perf_event_attr event_attributes(uint32_t type, uint64_t config);
int event_open(struct perf_event_attr *attributes, pid_t pid, int cpu, unsigned long flags);

/* Makes a ring for the events of one CPU. Returns the descriptor to redirect them to, or -1 with
 * errno set. */
int ring_open(int cpu, size_t size, const struct ring_reader *reader);

size_t rings_count(void);
/* Closes all but the first `count`. */
void rings_keep(size_t count);

/* Passes on every record that was stamped before this call. Returns whether there was any. */
bool rings_drain(void);
