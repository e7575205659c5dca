/* Containers that last for one scan. Their memory is mapped for them alone, and may move as they
 * grow. One that cannot grow sets `store_is_full`. */
#pragma once

#include "elf/object.h"

struct array {
    char *bytes;
    size_t used, size;
};

#define ITEMS(type, array) ((type *)(array).bytes)
#define ITEM_COUNT(type, array) ((array).used / sizeof(type))
#define APPEND(type, array) ((type *)array_extend(&(array), sizeof(type)))

extern HIDDEN bool store_is_full;

bool array_grow(struct array *array, size_t more);

/* Returns the new end, which is zeroed unless the array has been longer before; or NULL. */
ALWAYS_INLINE void *array_extend(struct array *array, size_t more) {
    if (unlikely(array->size - array->used < more) && !array_grow(array, more))
        return NULL;
    array->used += more;
    return array->bytes + array->used - more;
}

void array_deinit(struct array *array);

struct table {
    struct array entries;
    size_t count;
};

/* The number that goes with a key, at first 0, which must then be set. NULL if there is no room. */
uint32_t *table_slot(struct table *table, uint64_t key);

/* A number for every index, where indexes come in clusters. */
struct shadow {
    struct table directory;
    struct array pages;
    uint64_t last_page; /* plus 1 */
    size_t last_start;
};

#define SHADOW_PAGE_SLOTS 1024

bool shadow_turn(struct shadow *shadow, uint64_t page);

/* It is at first 0. The pointer is good until the next call, and NULL if there is no room. */
ALWAYS_INLINE uint32_t *shadow_slot(struct shadow *shadow, uint64_t index) {
    uint64_t page = index / SHADOW_PAGE_SLOTS + 1;
    if (page != shadow->last_page && !shadow_turn(shadow, page))
        return NULL;
    return ITEMS(uint32_t, shadow->pages) + shadow->last_start + index % SHADOW_PAGE_SLOTS;
}

/* These make no room, so a pointer from shadow_slot stays good. The first may give NULL. */
const uint32_t *shadow_find(const struct shadow *shadow, uint64_t index);

static inline uint32_t shadow_value(const struct shadow *shadow, uint64_t index) {
    const uint32_t *slot = shadow_find(shadow, index);
    return slot ? *slot : 0;
}
