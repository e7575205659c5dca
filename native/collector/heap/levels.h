/* The timeline of one image's sites. Each look writes the live bytes of those that have moved.
 *
 * A look has room for only so many, which keeps a recording small however much its program churns.
 * Sites that keep rising have room of their own, so that no busier site can crowd out a slow leak.
 * The rest wait, and their move adds up until it is among the largest. */
#pragma once

#include "base/support.h"

struct levels {
    struct site_level *sites; /* from `first_site` on */
    size_t count, capacity;
    uint32_t first_site;
};

void levels_deinit(struct levels *levels);

/* Call before the others, with the image's range of sites, which only ever widens. */
void levels_cover(struct levels *levels, uint32_t first_site, size_t count);

/* Another event has told the reader of this site's bytes. */
void levels_note_written(struct levels *levels, uint32_t site, uint64_t bytes);

/* A look is a `levels_add` for each site, and then `levels_write`. */
void levels_add(struct levels *levels, uint32_t site, int64_t bytes);
void levels_write(struct levels *levels, uint32_t image, uint64_t allocations);
