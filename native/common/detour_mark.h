/* Each detour's code ends with a mark that says where its moved instructions came from, so that a
 * sample there can be walked by the function's own tables. */
#pragma once

#include <stdint.h>

#define DETOUR_SLOT_BYTES 128
#define DETOUR_MAGIC 0x72746466u

struct detour_mark {
    uint64_t origin;
    uint16_t moved_at; /* in the slot */
    uint16_t moved_size;
    uint32_t magic;
};
