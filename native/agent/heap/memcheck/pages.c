#include "pages.h"

#include <sys/mman.h>

#include "base/sys.h"

enum { GUARD_INSTALL = 102, GUARD_REMOVE };

/* Each takes two mappings, of the 65,530 that vm.max_map_count allows by default. */
#define MOST_SLOTS_WITHOUT_MARKERS 8192

static enum { UNTRIED, BY_MARKERS, BY_MAPPINGS, BY_NOTHING } way;
static uint32_t slots_by_mappings;
bool pages_gave_way;

bool pages_admit_slot(void) {
    if (PEEK(way) != BY_MAPPINGS)
        return PEEK(way) != BY_NOTHING;
    return PEEK(slots_by_mappings) < MOST_SLOTS_WITHOUT_MARKERS &&
           FETCH_ADD(slots_by_mappings, 1) < MOST_SLOTS_WITHOUT_MARKERS;
}

void pages_forget_slot(void) {
    uint32_t count = PEEK(slots_by_mappings);
    if (count)
        (void)SWAP_IF(slots_by_mappings, count, count - 1);
}

/* An emulator may accept any advice, and follow none. Locked memory takes no markers. */
bool pages_guard(uintptr_t page) {
    if (PEEK(way) <= BY_MARKERS) {
        if (!SYS(madvise, page, page_size, GUARD_INSTALL) && (PEEK(way) || !sys_readable(page))) {
            (void)SWAP_IF(way, UNTRIED, BY_MARKERS);
            return true;
        }
        POKE(way, BY_MAPPINGS);
    }
    if (SYS(mprotect, page, page_size, PROT_NONE) < 0)
        POKE(way, BY_NOTHING);
    return PEEK(way) != BY_NOTHING;
}

bool pages_have_markers(void) {
    return PEEK(way) == BY_MARKERS;
}

/* With the guard, so that neighbours which are closed make one mapping. */
void pages_close(struct range data) {
    SYS(mprotect, data.begin, data.end - data.begin + page_size, PROT_NONE);
}

bool pages_reopen(struct range data) {
    size_t guard = PEEK(way) == BY_MARKERS ? page_size : 0;
    return !SYS(mprotect, data.begin, data.end - data.begin + guard, PROT_READ | PROT_WRITE);
}

bool pages_give_way(struct range range) {
    POKE(pages_gave_way, true);
    SYS(madvise, range.begin, range.end - range.begin, GUARD_REMOVE);
    return !SYS(mprotect, range.begin, range.end - range.begin, PROT_READ | PROT_WRITE) &&
           sys_readable(range.begin);
}
