#include "blocks.h"

#include <string.h>

#include "block_table.h"

/* A block is not found from further than this many regions into it. */
#define MOST_REGIONS 64

static const uint8_t slot_bits[LEVELS] = SLOT_BITS;

struct search {
    pid_t tid;
    uint64_t address;
    struct heap_place *place;
};

/* Among the blocks of one level that start in the region at `base`. */
static void search_level(const struct search *search, uint64_t base, unsigned level, uint64_t slots,
                         uint64_t huge_size) {
    uint32_t read[(1 << SMALL_BITS) + 1];
    unsigned bits = slot_bits[level], words = level < SMALL_LEVELS ? 1 : 2;
    uint64_t into = search->address - base;
    uint64_t reach = level == HUGE_LEVEL    ? into
                     : level < SMALL_LEVELS ? 1u << SMALL_BITS
                                            : 1u << slot_bits[level + 1];
    uint32_t first = (into - MIN(reach, into)) >> bits, last = MIN(into, REGION_BYTES - 1) >> bits;
    if (!slots || first > last)
        return;
    size_t size =
        read_memory(search->tid, slots + first * words * 4, read, (last - first + 1) * words * 4);
    for (uint32_t i = 0; (i + 1) * words * 4 <= size; i++) {
        uint32_t tag = read[i * words], extent = words == 1 ? 0 : read[2 * i + 1] & ~DOUBTED;
        uint64_t offset = into - ((first + i) << bits) - extent % (1u << bits);
        uint64_t bytes =
            level == HUGE_LEVEL ? huge_size : extent >> bits << SMALL_BITS | (tag & SMALL_MASK);
        if ((int32_t)tag > 0 && offset < bytes) {
            search->place->site = tag >> SITE_SHIFT;
            search->place->offset = offset;
        }
    }
}

static uint64_t word_at(const uint8_t *words, size_t index, size_t size) {
    uint64_t word = 0;
    memcpy(&word, words + index * size, size);
    return word;
}

void blocks_locate(const struct log *log, pid_t tid, uint64_t address, struct heap_place *place) {
    static uint8_t regions[MOST_REGIONS][REGION_RECORD_BYTES];
    size_t word = PEEK(log->segment->is_narrow) ? 4 : 8;
    uint64_t zones = PEEK(log->segment->block_zones), zone = 0;
    uint32_t last = (uint32_t)address >> REGION_BITS, count = MIN(last + 1, MOST_REGIONS);
    if (!zones || address >> WIDE_ADDRESS_BITS ||
        !read_memory(tid, zones + (address >> ZONE_BITS) * word, &zone, word) || !zone ||
        read_memory(tid, zone + (last + 1 - count) * sizeof *regions, regions,
                    count * sizeof *regions) != count * sizeof *regions)
        return;
    place->image = log->image;
    struct search search = {tid, address, place};
    uint64_t base = address - address % REGION_BYTES;
    for (; count-- && !place->site; base -= REGION_BYTES) {
        const uint8_t *levels = regions[count] + REGION_LEVELS_OFFSET;
        for (unsigned level = 0; level < LEVELS && !place->site; level++)
            search_level(&search, base, level, word_at(levels, level, word),
                         word_at(levels, LEVELS, word));
    }
}
