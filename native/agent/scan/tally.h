/* What a scan has found, by allocation site. */
#pragma once

#include "marker.h"

/* Notes that lost blocks of `holder` lead to blocks of `site`. */
void tally_holder(struct marker *marker, uint32_t site, uint32_t holder);

/* Takes a reachable block out of the tallies. */
void tally_take_back(struct marker *marker, const struct block *block);

/* Sums the marks into the marker's tallies, and clears them. */
void tally_marks(struct marker *marker);
