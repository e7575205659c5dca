/* With --rotate, what each location stands for. A location keeps its id from chunk to chunk, and
 * is written again in each chunk that refers to it. */
#pragma once

#include "base/support.h"

/* The location's id, after a places_use of it, or 0 if it has none. */
uint32_t places_find(uint32_t binary, uint64_t offset);
/* Call when places_find has just given 0. Ids must rise. */
void places_add(uint32_t id, uint32_t binary, uint64_t offset);
void places_set_function(uint32_t id, uint32_t distance);

/* Call with the locations that an event will refer to, unless location_id has just given them. It
 * may write events, and does nothing without --rotate. */
void places_use(const uint32_t *ids, size_t count);

/* For the last chunk: all but those in generated code. */
void places_use_all(void);

/* Part of locations_flush. */
void places_flush(void);

/* At the end of a chunk, forgets the places in the generated code of processes that have ended,
 * and the unused ones that are in no binary. */
void places_sweep(void);
