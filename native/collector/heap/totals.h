/* Sums an image's counters over its threads, and writes them and its leak verdicts. */
#pragma once

#include "counts.h"
#include "levels.h"
#include "segments/log.h"

struct written_totals {
    struct written_site {
        uint64_t digest; /* of its last totals; 0 once it has been written as a move */
        uint64_t live_bytes, peak_bytes;
        struct site_counts counts;
    } *sites; /* by number, from `levels.first_site` on */
    size_t capacity;
    uint64_t (*before)[COUNTS]; /* the counts when this chunk began, likewise; or NULL */
    size_t before_capacity;
    struct levels levels;
    uint64_t next_age; /* of the next look at the levels */
    uint16_t looks;    /* so far; only differences matter */
};

void totals_deinit(struct written_totals *written);

/* Looks at the sites' levels and counts when that is due: more rarely as the image ages, and as it
 * gets more sites, so that looking takes a fixed small share of a core. */
void totals_poll(struct log *log, struct written_totals *written, uint64_t age_ns);

/* Writes running totals, never differences, for the sites that changed since the last call. */
void totals_write(struct log *log, struct written_totals *written);

/* The same, and the next chunk counts from there. It is told afresh of each site that holds
 * anything, or did at the peak. */
void totals_end_chunk(struct log *log, struct written_totals *written);

/* What a sum over the sites costs. */
uint64_t totals_counters(const struct log *log);

/* How far the live or peak bytes of any one site are from those that were written. */
uint64_t totals_largest_move(struct log *log, struct written_totals *written);

/* Writes the totals of the sites that moved most, until neither any other nor all the others
 * together are off by more than `tolerance`. Returns the size of the rows. */
size_t totals_write_moves(struct log *log, struct written_totals *written, uint64_t tolerance);

/* Returns the number of rows. */
uint32_t verdicts_write(struct log *log, uint32_t scan);
