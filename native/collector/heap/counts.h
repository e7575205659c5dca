/* When each site of one image allocated.
 *
 * Every row of counts, here or in the totals, comes with its stretch: the first and the last
 * interval between looks in which the site has allocated since its row before. A look writes only
 * the sites with the most to tell, so the stretches of the others are longer, but never wrong. */
#pragma once

#include "base/support.h"

/* In the order of the events' fields. */
enum { ALLOCATIONS, ALLOCATED_BYTES, TEMPORARY, COUNTS };

struct site_counts {
    uint64_t seen; /* the sum of its counts, none of which ever falls */
    uint64_t written_allocations, written_bytes;
    uint16_t first_look, last_look;
    bool is_unwritten;
};

/* How many looks ago each of the two intervals ended; 0 for the one that is ending now. */
struct stretch {
    uint8_t first, last;
};

#define COUNTS_ROWS 128

struct counts_batch {
    uint32_t count, sites[COUNTS_ROWS];
    uint64_t values[COUNTS][COUNTS_ROWS];
    uint8_t first[COUNTS_ROWS], last[COUNTS_ROWS];
};

/* `look` is the number of looks so far. */
void counts_see(struct site_counts *site, const uint64_t values[COUNTS], uint16_t look);

/* For a site whose `values` are about to be written. */
struct stretch counts_close(struct site_counts *site, const uint64_t values[COUNTS], uint16_t look);

/* How many rows a look may write. */
size_t counts_room(size_t sites);

void counts_add(struct counts_batch *batch, uint32_t site, const uint64_t values[COUNTS],
                struct stretch stretch);
void counts_send(const struct counts_batch *batch, uint32_t image);
