/* The layout is that of mallocng, from musl 1.2.1. A group is a header and up to 32 equal slots. It
 * is a mapping, a slot of a larger group, or the spare end of a library's data. */
#include "musl_heap.h"

#include "heap/blocks.h"
#include "world/memory.h"

#define UNIT 16
#define PAGE 4096u
#define LARGEST_GROUP (1u << 20)
#define AREA_HEADER (sizeof(long) == 8 ? 24 : 16)

struct meta {
    uintptr_t links[2];
    uintptr_t group;
    uint32_t available, freed;
    uintptr_t last_slot : 5, freeable : 1, size_class : 6, pages : 8 * sizeof(long) - 12;
};

static const uint16_t class_units[] = {
    1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
    36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
    584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};

/* What is known of the last page that was asked about. */
static struct {
    uintptr_t page;
    const struct meta *mapped; /* the mapped group that it is part of */
    bool has_groups;           /* if there is none, whether any begins in it */
} last;

static size_t stride(const struct meta *meta) {
    if (!meta->last_slot && meta->pages)
        return (size_t)meta->pages * PAGE - UNIT;
    return meta->size_class < COUNT_OF(class_units) ? class_units[meta->size_class] * UNIT : 0;
}

/* A group and its description point to each other. */
static const struct meta *group_at(uintptr_t address) {
    uintptr_t found = memory_touch(address) ? *(const uintptr_t *)address : 0;
    const struct meta *meta = (const struct meta *)found;
    bool is_placed = found > PAGE && found % PAGE % sizeof *meta == AREA_HEADER % sizeof *meta &&
                     found % PAGE + sizeof *meta <= PAGE;
    return is_placed && memory_touch(found) && meta->group == address && stride(meta) ? meta : NULL;
}

static bool has_slot_at(const struct meta *meta, uintptr_t address) {
    return meta && (address - meta->group - UNIT) / stride(meta) <= meta->last_slot;
}

static void learn_page(uintptr_t page) {
    last.page = page;
    last.mapped = NULL;
    last.has_groups = false;
    for (uintptr_t at = page; page - at < LARGEST_GROUP && memory_touch(at); at -= PAGE) {
        const struct meta *meta = group_at(at);
        if (meta && meta->pages) {
            last.mapped = (page - at) / PAGE < meta->pages ? meta : NULL;
            break;
        }
    }
    for (uintptr_t at = page; !last.mapped && !last.has_groups && at - page < PAGE; at += UNIT)
        last.has_groups = group_at(at);
}

static const struct meta *group_around(uintptr_t address) {
    if (ALIGN_DOWN(address, PAGE) != last.page)
        learn_page(ALIGN_DOWN(address, PAGE));
    for (uintptr_t at = last.page; last.has_groups && at < address; at += UNIT)
        if (has_slot_at(group_at(at), address))
            return group_at(at);
    return last.mapped;
}

static bool stop(const struct block *block, void *unused) {
    (void)block, (void)unused;
    return false;
}

void musl_heap_begin_scan(void) {
    last.page = 0;
}

bool musl_heap_is_unused(uintptr_t address) {
    for (const struct meta *meta = group_around(address); has_slot_at(meta, address);) {
        size_t size = stride(meta), index = (address - meta->group - UNIT) / size;
        uintptr_t slot = meta->group + UNIT + index * size;
        if ((meta->available | meta->freed) >> index & 1)
            return true;
        if (!(meta = group_at(slot)))
            return !blocks_each((struct range){slot, slot + size}, stop, NULL);
    }
    return false;
}
