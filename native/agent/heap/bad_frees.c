#include "bad_frees.h"

#include "allocator.h"
#include "base/deep.h"
#include "families.h"
#include "footprint.h"
#include "image/watch.h"
#include "imports.h"
#include "mistakes.h"
#include "neighbours.h"
#include "sites.h"
#include "unknown.h"
#include "unwind/full.h"

#define WORD sizeof(uintptr_t)
#define LARGEST_COOKIE 64

/* Return addresses from which the allocator has been seen to call itself. */
static uintptr_t nested_callers[127] SPARSE;

struct bad_free {
    struct error_facts facts;
    enum hook hook;
    uintptr_t ra, sp;
};

/* Whether every block that is made or freed from now on comes by the hooks, and into the table. */
static bool sees_every_call(void) {
    return PEEK(image->ticket) != TICKET_OFF && !allocator.may_free_unseen &&
           !PEEK(channel_misses_blocks) && !unknown_is_any() &&
           !(PEEK(heap_mode) & (HEAP_SAMPLED | HEAP_HAS_POOLS));
}

/* An allocator's library may take blocks from itself without a call. */
static bool would_know(uintptr_t address) {
    return !PEEK(channel_blind) && !PEEK(image->missed_calls) && !idle_image.missed_calls &&
           !(*allocator.libraries && footprint_has(address));
}

static bool is_on_stack(uintptr_t address, uintptr_t sp) {
    struct thread *thread = address >= sp ? thread_enter() : NULL;
    if (!thread)
        return false;
    bool is_on = address < thread->walker.stack.end && walk_is_on_own_stack(&thread->walker, sp);
    thread_leave(thread);
    return is_on;
}

static bool is_static(uintptr_t address) {
    const struct link_map *object = object_at(address);
    return object && object_segment_at(object, address);
}

/* An attach leaves millions of blocks unknown, so for those this must not take long. */
static bool find_fault(uintptr_t address, uintptr_t sp, struct error_facts *facts) {
    bool sees_all = sees_every_call();
    if (sees_all &&
        (neighbours_in_live(address, facts) || neighbours_in_freed(address, true, facts)))
        return true;
    if (is_on_stack(address, sp)) {
        facts->place = PLACE_STACK;
        return true;
    }
    if (!sees_all || !would_know(address))
        return false;
    if (is_static(address))
        facts->place = PLACE_STATIC;
    else if (!neighbours_describe(address, facts) || !facts->allocated_site)
        facts->place = address < page_size     ? PLACE_NULL
                       : sys_readable(address) ? PLACE_UNKNOWN
                                               : PLACE_UNMAPPED;
    return true;
}

/* A signal's handler is the program, whatever it has interrupted. */
static bool is_nested(uintptr_t caller_sp) {
    struct unwinder unwinder;
    UNWINDER_START(&unwinder);
    struct rule rule;
    const uintptr_t *sp = &unwinder.registers.value[REGISTER_SP];
    bool more = true;
    while (more && (*sp < caller_sp || deep_stack_has(*sp)))
        more = unwinder_step(&unwinder, &rule);
    for (int i = 0; more && i < STACK_MAX_FRAMES && !unwinder.registers.interrupted; i++) {
        more = unwinder_step(&unwinder, &rule);
        if (rule.kind == RULE_IN_ALLOCATOR)
            return true;
    }
    return false;
}

/* new[] puts a count before the elements, and delete[] steps back over it. */
static bool is_off_by_cookie(const struct error_facts *facts, enum hook hook) {
    uint64_t gap = facts->offset < 0 ? -facts->offset : facts->offset;
    if (gap < WORD || gap > LARGEST_COOKIE || gap & (gap - 1) ||
        !(site_bars(facts->allocated_site) & family_of(hook)))
        return false;
    return facts->offset > 0 ? site_is_array(facts->allocated_site)
                             : family_of(hook) == FAMILY_ARRAY;
}

/* That step may end in the block before, or where another has been. */
static void prefer_next_block(struct error_facts *facts, enum hook hook) {
    struct error_facts next = *facts;
    if (family_of(hook) != FAMILY_ARRAY || !neighbours_in_live(facts->address + WORD, &next) ||
        next.offset)
        return;
    next.place = PLACE_BEFORE_BLOCK;
    next.offset = -(int64_t)WORD;
    next.freed_site = 0;
    if (is_off_by_cookie(&next, hook))
        *facts = next;
}

static void report(void *context) {
    struct bad_free *bad = context;
    struct error_facts *facts = &bad->facts;
    prefer_next_block(facts, bad->hook);
    facts->function = bad->hook + 1;
    if (facts->place == PLACE_FREED_BLOCK)
        facts->kind = facts->offset ? ERROR_INVALID_FREE : ERROR_DOUBLE_FREE;
    else
        facts->kind =
            is_off_by_cookie(facts, bad->hook) ? ERROR_MISMATCHED_FREE : ERROR_INVALID_FREE;
    mistakes_report(facts, NULL);
}

static void report_unless_nested(void *context) {
    const struct bad_free *bad = context;
    if (is_nested(bad->sp))
        POKE(nested_callers[bad->ra % COUNT_OF(nested_callers)], bad->ra);
    else if (!allocator_owns(bad->ra))
        report(context);
}

void bad_frees_judge(uintptr_t block, enum hook hook, uintptr_t ra, uintptr_t sp) {
    uintptr_t address = arch_data_address(block);
    /* mi_cfree is meant for addresses that may not be mimalloc's. */
    if (PEEK(nested_callers[ra % COUNT_OF(nested_callers)]) == ra || hook == HOOK_mi_cfree ||
        range_has(allocator.loader, ra) || blocks_is_unrecorded(address))
        return;
    struct bad_free bad = {{.address = address}, hook, ra, sp};
    if (find_fault(address, sp, &bad.facts))
        deep_call(report_unless_nested, &bad);
}

void bad_frees_report(uintptr_t block, enum hook hook, const struct error_facts *facts) {
    struct bad_free bad = {.facts = *facts, .hook = hook};
    bad.facts.address = block;
    deep_call(report, &bad);
}

/* Another file's own `delete` may end in a jump to free, and the function before it in a jump to
 * that. Only the instruction then tells that the caller did not call free itself. */
static bool is_true_free(void) {
    struct rule culprit = mistakes_culprit();
    uintptr_t slot = families_trust(culprit.frame) ? imports_slot_called(culprit.ra) : 0;
    return slot && imports_can_read(slot, WORD) && *(hook_entry **)slot == hook_free;
}

/* A site whose blocks go to another file's own operators is not asked about again. */
static void report_mismatch(void *context) {
    const struct bad_free *bad = context;
    if (bad->hook != HOOK_free || is_true_free())
        mistakes_report(&bad->facts, NULL);
    else
        site_admit(bad->facts.allocated_site, FAMILY_MALLOC);
}

void bad_frees_mismatch(uintptr_t block, struct taken taken, enum hook hook) {
    struct bad_free bad = {.facts = {.address = arch_data_address(block),
                                     .size = taken.size,
                                     .allocated_site = taken.site,
                                     .function = hook + 1,
                                     .kind = ERROR_MISMATCHED_FREE,
                                     .place = PLACE_IN_BLOCK},
                           .hook = hook};
    if (site_bars(taken.site) & family_of(hook))
        deep_call(report_mismatch, &bad);
}

void bad_frees_allow(uintptr_t block) {
    if (sees_every_call() && !blocks_put_unrecorded(arch_data_address(block)))
        POKE(channel_misses_blocks, true);
}
