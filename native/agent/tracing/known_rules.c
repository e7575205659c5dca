#include "known_rules.h"

#include "base/arena.h"
#include "base/sys.h"
#include "base/text.h"
#include "fibers.h"

struct known_rule *known_rules;

static uint64_t place_of(const struct module *module, const struct link_map *object) {
    return (uint64_t)module->id << FRAME_MODULE_SHIFT ^ object->l_addr;
}

static bool has_build_id(const struct module *module, const struct link_map *object,
                         uintptr_t offset) {
    const ElfW(Phdr) *segment = object_segment_at(object, object->l_addr + offset);
    return segment && segment->p_flags & PF_R &&
           offset + module->build_id_size <= segment->p_vaddr + segment->p_memsz &&
           !memcmp((const void *)(object->l_addr + offset), module->build_id,
                   module->build_id_size);
}

bool witness_holds(struct witness witness, uintptr_t ra) {
    const struct module *module = witness.module;
    uintptr_t call = call_address(ra, false);
    const struct link_map *object = object_at(call);
    if (!module)
        return !object && (fiber_is_dummy(ra) || sys_readable(ALIGN_DOWN(call, 8)));
    return object && place_of(module, object) == witness.place &&
           text_equal(object->l_name, module->path + strlen(module->path) + 1) &&
           has_build_id(module, object, witness.build_id);
}

/* musl unloads nothing, and glibc nothing that was there at the start. */
static bool may_go(const struct link_map *object) {
    const struct link_map *first = object_first();
    while (first && first != object)
        first = object_next(first);
    return !first && object != object_agent() && !LIBC_IS_MUSL;
}

static uint32_t find_build_id(const struct module *module, const struct link_map *object) {
    struct object_headers headers = object_headers(object);
    for (const ElfW(Phdr) *notes = headers.first; module->build_id_size && headers.count--; notes++)
        for (size_t at = 0; notes->p_type == PT_NOTE && at < notes->p_filesz; at += 4)
            if (has_build_id(module, object, notes->p_vaddr + at))
                return notes->p_vaddr + at;
    return 0;
}

/* Returns false if nothing could tell the code from other code that comes in its place. */
static bool find_witness(uintptr_t call, struct witness *witness) {
    const struct link_map *object = object_at(call);
    *witness = (struct witness){object ? 0 : call | (page_size - 1), NULL, 0};
    if (!object || !may_go(object))
        return true;
    const struct module *module = module_at(call);
    uint32_t build_id = module ? find_build_id(module, object) : 0;
    if (build_id)
        *witness = (struct witness){place_of(module, object), module, build_id};
    return build_id;
}

/* Its own slot, or else an empty one, or else each in turn. */
static struct known_rule *choose_slot(struct known_rule *table, uintptr_t ra) {
    static unsigned turn;
    for (unsigned tries = 0; tries < KNOWN_RULE_TRIES; tries++) {
        struct known_rule *slot = known_rules_slot(table, ra, tries);
        if (PEEK(slot->rule.ra) == ra || !PEEK(slot->rule.ra))
            return slot;
    }
    return known_rules_slot(table, ra, FETCH_ADD(turn, 1) % KNOWN_RULE_TRIES);
}

void known_rules_add(uintptr_t ra, struct rule rule) {
    if (!LOAD(known_rules))
        (void)SWAP_IF(known_rules, NULL, arena_take(KNOWN_RULES * sizeof *known_rules));
    struct known_rule *table = LOAD(known_rules);
    struct rule old;
    struct witness witness;
    if (!table || rule.kind == RULE_NOT_CODE ||
        (known_rules_find(table, ra, &old, &witness) && old.frame == rule.frame &&
         (rule.frame != FRAME_HIDDEN || !witness.place)))
        return;
    struct cfi_row row;
    if (rule.kind == RULE_IN_ALLOCATOR) /* which is nothing special to an event */
        rule.kind = rule_compile(ra, false, &rule, &row) == CFI_FOUND ? rule_reduce(&row, &rule)
                                                                      : RULE_COMPLEX;
    if (!find_witness(call_address(ra, false), &witness))
        rule.kind = RULE_COMPLEX;
    struct known_rule *slot = choose_slot(table, ra);
    uint32_t version = PEEK(slot->version);
    if (version % 2 || !SWAP_IF(slot->version, version, version + 1))
        return;
    slot->rule = rule;
    slot->witness = witness;
    STORE(slot->version, version + 2);
}
