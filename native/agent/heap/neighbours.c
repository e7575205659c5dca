#include "neighbours.h"

#include "allocator.h"
#include "base/sys.h"
#include "memcheck/strays.h"

/* A loop that runs off a block faults on the next page, or with wide steps on the one after. */
#define PAGES_IN_REACH 2
#define STEP 8

static bool tell(enum error_place place, uintptr_t address, const struct block *block,
                 struct error_facts *facts) {
    facts->place = place;
    facts->size = block->size;
    facts->offset = (intptr_t)(address - block->start);
    facts->allocated_site = blocks_site(block);
    return true;
}

bool neighbours_in_live(uintptr_t address, struct error_facts *facts) {
    struct block block;
    return blocks_find_around(address, &block) && tell(PLACE_IN_BLOCK, address, &block, facts);
}

/* Blocks of different sizes leave their tombstones in different slots, and nothing says which was
 * the last. But glibc often leaves a freed chunk's header as it was. */
struct candidates {
    uintptr_t start; /* that they must have, or 0 */
    struct choice {
        unsigned count;
        struct block last;
    } all, fitting;
};

static bool fits_header(const struct block *block) {
    enum { WORD = sizeof(size_t), LARGEST_SLACK = 6 * WORD };
    return allocator_is_only_glibc() && sys_readable(block->start - 8) &&
           glibc_usable_size(block->start) - block->size < LARGEST_SLACK;
}

static bool consider(const struct block *block, void *context) {
    struct candidates *found = context;
    if (found->start && block->start != found->start)
        return true;
    found->all = (struct choice){found->all.count + 1, *block};
    if (fits_header(block))
        found->fitting = (struct choice){found->fitting.count + 1, *block};
    return true;
}

bool neighbours_in_freed(uintptr_t address, bool at_start, struct error_facts *facts) {
    struct candidates found = {.start = at_start ? address : 0};
    blocks_each_freed(address, at_start, consider, &found);
    if (found.all.count == 1 || found.fitting.count == 1)
        return tell(PLACE_FREED_BLOCK, address,
                    found.all.count == 1 ? &found.all.last : &found.fitting.last, facts);
    if (found.all.count)
        facts->place = PLACE_FREED_BLOCK;
    return found.all.count;
}

bool neighbours_near_live(uintptr_t address, struct error_facts *facts) {
    struct block block;
    for (uintptr_t gap = 0; gap <= PAGES_IN_REACH * page_size; gap += STEP) {
        if (blocks_find_around(ALIGN_DOWN(address - 1, STEP) - gap, &block))
            return tell(PLACE_AFTER_BLOCK, address, &block, facts);
        if (blocks_starting_at(ALIGN_UP(address + 1, STEP) + gap, &block))
            return tell(PLACE_BEFORE_BLOCK, address, &block, facts);
    }
    return false;
}

bool neighbours_describe(uintptr_t address, struct error_facts *facts) {
    address = arch_data_address(address);
    return strays_describe(address, facts) || neighbours_in_live(address, facts) ||
           neighbours_in_freed(address, false, facts) || neighbours_near_live(address, facts);
}
