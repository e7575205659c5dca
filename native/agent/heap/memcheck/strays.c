#include "strays.h"

#include "base/deep.h"
#include "heap/mistakes.h"
#include "marks.h"
#include "pages.h"
#include "signals/actions.h"

struct stray {
    struct error_facts facts;
    const struct registers *from;
};

/* A guard's second half goes with the slot after it. */
static const struct slot *nearest_slot(const struct chunk *chunk, uintptr_t address) {
    const struct slot *slot = slots_at(chunk, address);
    if (chunk->class == LONE_CLASS)
        return slot;
    bool is_late = address >= slots_data(chunk, slot).end + page_size / 2;
    if (PEEK(slot[1].state) && (is_late || slot == chunk->slots))
        return slot + 1;
    return PEEK(slot->state) || slot == chunk->slots ? slot : slot - 1;
}

static void describe(const struct slot *slot, uint32_t state, uintptr_t address,
                     struct error_facts *facts) {
    facts->size = slot->size;
    facts->offset = (intptr_t)(address - slot->start);
    facts->allocated_site = slot->site;
    facts->freed_site = state & SLOT_SITE_MASK;
    facts->place = state & SLOT_FREED                   ? PLACE_FREED_BLOCK
                   : address < slot->start              ? PLACE_BEFORE_BLOCK
                   : address - slot->start < slot->size ? PLACE_IN_BLOCK
                                                        : PLACE_AFTER_BLOCK;
}

const struct slot *strays_describe(uintptr_t address, struct error_facts *facts) {
    const struct chunk *chunk = slots_zones ? slots_chunk(address) : NULL;
    const struct slot *slot = chunk ? nearest_slot(chunk, address) : NULL;
    uint32_t state = slot ? LOAD(slot->state) : 0;
    if (state)
        describe(slot, state, address, facts);
    return state ? slot : NULL;
}

static enum error_kind kind_at(enum error_place place) {
    return place == PLACE_FREED_BLOCK    ? ERROR_USE_AFTER_FREE
           : place == PLACE_BEFORE_BLOCK ? ERROR_UNDERFLOW
                                         : ERROR_OVERFLOW;
}

static void report(void *context) {
    const struct stray *stray = context;
    mistakes_report(&stray->facts, stray->from);
}

/* Only the pages of the block's own slot are opened, so a longer way is reported again. */
static bool report_access(uintptr_t address, size_t length, enum error_access access,
                          const struct registers *from) {
    struct stray stray = {{.address = address, .access = access}, from};
    const struct slot *slot = strays_describe(address, &stray.facts);
    if (!slot || stray.facts.place == PLACE_IN_BLOCK)
        return false;
    stray.facts.kind = kind_at(stray.facts.place);
    marks_add(stray.facts.allocated_site, marks_told(stray.facts.kind));
    deep_call(report, &stray);
    const struct chunk *chunk = slots_chunk(address);
    if (!chunk || !slots_are_paged(chunk))
        return false;
    struct range data = slots_data(chunk, slot);
    uintptr_t limit = MAX(data.end + page_size, address + 1);
    struct range way = {ALIGN_DOWN(address, page_size),
                        ALIGN_UP(address + MIN(length, limit - address), page_size)};
    if (stray.facts.place == PLACE_FREED_BLOCK)
        way = (struct range){MIN(way.begin, data.begin), MAX(way.end, data.end)};
    return pages_give_way(way);
}

void strays_report_access(uintptr_t address, size_t length, enum error_access access) {
    report_access(address, length, access, NULL);
}

#ifdef ARCH_HAS_WATCHPOINTS
void strays_report_done(const struct slot *slot, uintptr_t address, enum error_access access,
                        const struct registers *from) {
    struct error_facts facts = {.address = address, .access = access};
    describe(slot, SLOT_LIVE, address, &facts);
    facts.kind = kind_at(facts.place);
    marks_add(slot->site, marks_told(facts.kind));
    mistakes_report(&facts, from);
}
#endif

void strays_report_damage(const struct slot *slot, uint32_t state, uintptr_t address,
                          enum error_moment noticed, const struct registers *from) {
    struct stray stray = {{.address = address, .access = ACCESS_WRITE, .noticed = noticed}, from};
    describe(slot, state, address, &stray.facts);
    stray.facts.kind = kind_at(stray.facts.place);
    if (!marks_have(slot->site, marks_told(stray.facts.kind)))
        deep_call(report, &stray);
}

/* A page of a live block may fault too, if the program has protected it. */
static bool is_barred(uintptr_t address) {
    const struct chunk *chunk = slots_chunk(address);
    if (!chunk || !slots_are_paged(chunk))
        return false;
    const struct slot *slot = slots_at(chunk, address);
    return !range_has(slots_data(chunk, slot), address) || LOAD(slot->state) & SLOT_FREED;
}

bool strays_filter_fault(const siginfo_t *info, ucontext_t *context) {
    uintptr_t address = arch_data_address((uintptr_t)info->si_addr);
    if (info->si_signo != SIGSEGV || info->si_code > SEGV_ACCERR || !is_barred(address) ||
        slots_chunk(*arch_context_pc(context)))
        return false;
    struct registers registers = arch_context_registers(context);
    return report_access(address, 1, arch_fault_access(context), &registers);
}
