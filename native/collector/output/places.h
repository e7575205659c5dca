/* With --rotate, what each location stands for. A location keeps its id from chunk to chunk, and
 * is written again in each chunk that refers to it. */
#pragma once

#include "base/support.h"

static inline uint64_t place_key(uint32_t binary, uint64_t offset) {
    return hash_step(0, binary + 1ull) ^ offset;
}

/* Ids must rise. */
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
 * and the unused ones that are in no binary. They are taken out of `ids` too. */
void places_sweep(struct id_map *ids);
