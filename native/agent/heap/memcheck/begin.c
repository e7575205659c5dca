#include "begin.h"

#include "base/arena.h"
#include "base/text.h"
#include "heap/allocator.h"
#include "heap/unknown.h"
#include "image/channel.h"
#include "image/config.h"
#include "image/image.h"
#include "image/watch.h"
#include "marks.h"
#include "masks.h"
#include "memcheck.h"
#include "ranges.h"
#include "signals/actions.h"
#include "strays.h"
#include "watchpoints.h"

/* These take malloc's blocks for the allocator's own, and have no hooks. */
#define PRYING_FUNCTIONS                                                                   \
    "_ZN15MallocExtension8instanceEv\0MallocExtension_GetOwnership\0mi_heap_set_default\0" \
    "mi_theap_set_default\0mi_is_in_heap_region\0mi_check_owned\0mi_heap_check_owned\0"    \
    "mi_heap_contains_block\0mi_heap_contains\0mi_heap_of\0"

uint8_t *marks_of_sites;
static enum cause cause = CAUSE_IMMOVABLE;

static bool is_pried_into(void) {
    for (const char *name = PRYING_FUNCTIONS; *allocator.libraries && *name;
         name += strlen(name) + 1)
        if (definition_after_agent(name).object && object_any_imports(name))
            return true;
    return false;
}

/* A moved block must never reach the real free, so every way to that has to lead to the hook. */
static enum cause prepare(void) {
    if (!allocator.may_move || unknown_is_any() || is_pried_into() ||
        !allocator_rebind_definitions(NULL))
        return CAUSE_IMMOVABLE;
    if (!slots_init() || !(marks_of_sites = arena_take(1u << SITE_BITS)))
        return CAUSE_MEMORY_LIMIT;
    ranges_begin();
    masks_begin();
    watchpoints_begin();
    actions_filter_faults(strays_filter_fault);
    return CAUSE_NONE;
}

void memcheck_prepare(bool is_traced) {
    if (config.flags & CONFIG_MEMCHECK)
        cause = is_traced ? CAUSE_IMMOVABLE : prepare();
}

void memcheck_begin(void) {
    if (!(config.flags & CONFIG_MEMCHECK))
        return;
    POKE(segment->memcheck_cause, cause);
    if (!cause && !(PEEK(heap_mode) & HEAP_CHECKED)) {
        POKE(memcheck_moves, true);
        STORE(heap_mode, heap_mode | HEAP_CHECKED);
    }
}

void memcheck_give_up(void) {
    if (!PEEK(memcheck_moves))
        return;
    POKE(memcheck_moves, false);
    cause = CAUSE_IMMOVABLE;
    if (image_begin())
        POKE(segment->memcheck_cause, cause);
}
