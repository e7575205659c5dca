#include "store.h"

#include <sys/mman.h>

#include "base/arena.h"
#include "base/sys.h"

#define FIRST_BYTES (256u << 10)
#define HUGE_BYTES ((size_t)4 << 20)
#define FIRST_ENTRIES 256

bool store_is_full;

bool array_grow(struct array *array, size_t more) {
    size_t size = MAX(array->size + array->size / 2, FIRST_BYTES) + more;
    size = ALIGN_UP(size, size < HUGE_BYTES ? page_size : HUGE_BYTES);
    long moved = store_is_full || size < array->size ? -ENOMEM
                 : array->bytes ? SYS(mremap, array->bytes, array->size, size, MREMAP_MAYMOVE)
                                : (long)arena_map(size);
    if (!moved || sys_failed(moved)) {
        store_is_full = true;
        return false;
    }
    if (size >= HUGE_BYTES) /* or faults and misses of the TLB would be much of the work */
        SYS(madvise, moved, size, MADV_HUGEPAGE);
    array->bytes = (char *)moved;
    array->size = size;
    return true;
}

void array_deinit(struct array *array) {
    if (array->bytes)
        SYS(munmap, array->bytes, array->size);
    *array = (struct array){0};
}

struct entry {
    uint64_t key;
    uint32_t value;
};

static struct entry *entry_for(const struct array *entries, uint64_t key) {
    size_t mask = ITEM_COUNT(struct entry, *entries) - 1;
    for (size_t at = key * 0x9e3779b97f4a7c15ull >> 32;; at++) {
        struct entry *entry = ITEMS(struct entry, *entries) + (at & mask);
        if (entry->key == key || !entry->value)
            return entry;
    }
}

uint32_t *table_slot(struct table *table, uint64_t key) {
    size_t capacity = ITEM_COUNT(struct entry, table->entries);
    if (2 * table->count >= capacity) {
        struct array wider = {0};
        if (!array_extend(&wider, MAX(4 * capacity, FIRST_ENTRIES) * sizeof(struct entry)))
            return NULL;
        for (struct entry *old = ITEMS(struct entry, table->entries); capacity--; old++)
            if (old->value)
                *entry_for(&wider, old->key) = *old;
        array_deinit(&table->entries);
        table->entries = wider;
    }
    struct entry *entry = entry_for(&table->entries, key);
    table->count += !entry->value;
    entry->key = key;
    return &entry->value;
}

bool shadow_turn(struct shadow *shadow, uint64_t page) {
    enum { PAGE_BYTES = SHADOW_PAGE_SLOTS * sizeof(uint32_t) };
    uint32_t *number = table_slot(&shadow->directory, page);
    if (!number || (!*number && !array_extend(&shadow->pages, PAGE_BYTES)))
        return false;
    if (!*number)
        *number = shadow->pages.used / PAGE_BYTES;
    shadow->last_page = page;
    shadow->last_start = (size_t)(*number - 1) * SHADOW_PAGE_SLOTS;
    return true;
}

const uint32_t *shadow_find(const struct shadow *shadow, uint64_t index) {
    const struct array *entries = &shadow->directory.entries;
    size_t number = entries->used ? entry_for(entries, index / SHADOW_PAGE_SLOTS + 1)->value : 0;
    const uint32_t *slots = ITEMS(uint32_t, shadow->pages);
    return number ? &slots[(number - 1) * SHADOW_PAGE_SLOTS + index % SHADOW_PAGE_SLOTS] : NULL;
}
