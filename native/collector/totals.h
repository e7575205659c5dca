/* Sums an image's counters over its threads, and writes them and its leak verdicts. */
#pragma once

#include "levels.h"
#include "log.h"

/* A digest of what was last written for each site. */
struct written_totals {
    uint64_t *digests;
    size_t capacity;
    struct levels levels;
    uint64_t next_age; /* of the next look at the levels */
};

void totals_deinit(struct written_totals *written);

/* Looks at the sites' levels when that is due: more rarely as the image ages, and as it gets more
 * sites, so that looking takes a fixed small share of a core. */
void totals_poll(const struct log *log, struct written_totals *written, uint64_t age_ns);

/* Writes running totals, never differences, for the sites that changed since the last call. */
void totals_write(const struct log *log, struct written_totals *written);

/* Returns the number of rows. */
uint32_t verdicts_write(const struct log *log, uint32_t scan);
