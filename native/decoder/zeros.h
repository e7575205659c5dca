/* Tells zeroed bytes from events, where no checksum does.
 *
 * Zeros decode well: as event 0, at a time when the clock has just wrapped. A header is blank when
 * its ids and timestamps are all zero. The less likely that is by chance, the fewer zeros around it
 * are needed as proof. */
#pragma once

#include "walk.h"

/* For a blank header that has just been read, on a clock that was running. */
bool check_blank_header(struct decoder *decoder, const struct node *header);

/* For a whole event with a blank header that has just been read. */
bool check_blank_event(struct decoder *decoder);

/* After a scan has stopped at the event at bit `start`: renames the fault if zeros caused it, and
 * says whether they may reach back into the event before. */
bool blame_zeros(struct decoder *decoder, uint64_t start);
