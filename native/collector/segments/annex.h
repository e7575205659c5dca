/* The annex: one sparse file with room for many segments, for agents that find the usual queue
 * full. segment.h says how they use it. */
#pragma once

#include "base/support.h"

/* Returns whether there is one. `name` tells agents that the file is this recording's. */
bool annex_open(const char *name);

/* Where a room is, or 0 if there is no such room. Its size is SEGMENT_MAX_BYTES. */
off_t annex_offset(uint64_t room);

/* Gives back the memory of a room whose image has ended. */
void annex_vacate(off_t offset);
