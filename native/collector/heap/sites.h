/* Takes an image's new sites from its log to the trace.
 *
 * Every batch of stacks pays once more for the outer frames that it shares with earlier ones. So
 * sites wait until there are enough to be worth that, or until something refers to them. They are
 * then written in the order of their tree, in which neighbours share the most, whichever threads
 * they came from. */
#pragma once

#include "segments/log.h"

/* Call with each site_record, which is at `log->next`. */
void sites_read(struct log *log, uint32_t size);

/* Writes those that are waiting. Call before any event that has numbers of sites. */
void sites_write(struct log *log);

/* A new chunk has none of the stacks. A site that is recalled waits to be written again. */
void sites_begin_chunk(struct log *log);
void sites_recall(struct log *log, uint32_t site);
