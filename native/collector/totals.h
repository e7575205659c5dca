/* Sums an image's counters over its threads, and writes them and its leak verdicts. */
#pragma once

#include "log.h"

/* A digest of what was last written for each site. */
struct written_totals {
    uint64_t *digests;
    size_t capacity;
    uint64_t next_age;
};

void totals_deinit(struct written_totals *written);

/* Keeps a timeline of the sites, more coarsely as the image ages. */
void totals_poll(const struct log *log, struct written_totals *written, uint64_t age_ns);

/* Writes running totals, never differences, for the sites that changed since the last call. */
void totals_write(const struct log *log, struct written_totals *written);

/* Returns the number of rows. */
uint32_t verdicts_write(const struct log *log, uint32_t scan);
