#include "rules.h"

#include "arch.h"
#include "base/arena.h"
#include "base/deep.h"
#include "base/sys.h"
#include "base/text.h"
#include "fibers.h"
#include "frames.h"
#include "go_frames.h"
#include "libc_frames.h"
#include "modules.h"

#define FIRST_SLOTS 128
#define WORD ((int32_t)sizeof(uintptr_t))

extern const char __start_forktail_allocator_calls[] __attribute__((visibility("hidden")));
extern const char __stop_forktail_allocator_calls[] __attribute__((visibility("hidden")));

bool rules_init(struct rules *rules) {
    *rules = (struct rules){arena_take(FIRST_SLOTS * sizeof(struct rule)), FIRST_SLOTS - 1, 0};
    return rules->table;
}

void rules_clear(struct rules *rules) {
    memset(rules->table, 0, (rules->mask + 1) * sizeof(struct rule));
    rules->count = 0;
}

/* Whether an expression is `fp + offset`, followed by a load if `loads`. */
static bool is_from_fp(struct cursor in, bool loads, int32_t *offset) {
    bool from_fp = cursor_unsigned(&in, 1) == 0x70 + REGISTER_FP;
    *offset = cursor_sleb(&in);
    return from_fp && (!loads || cursor_unsigned(&in, 1) == 0x06) && !in.failed && in.at == in.end;
}

static bool is_saved_in_frame(struct cfi_rule rule) {
    return rule.how == CFI_AT_OFFSET && rule.value < 0 && rule.value % WORD == 0;
}

enum rule_kind rule_reduce(const struct cfi_row *row, struct rule *rule) {
    const struct cfi_state *state = &row->state;
    struct cfi_rule ra = state->registers[REGISTER_RA], fp = state->registers[REGISTER_FP];
    if (ra.how == CFI_UNDEFINED)
        return RULE_ROOT;
    if (row->signal_frame || !is_saved_in_frame(ra) || arch_return_offset(ra.value) != ra.value ||
        state->registers[REGISTER_SP].how != CFI_SAME)
        return RULE_COMPLEX;
    rule->ra_offset = ra.value;

    int32_t fp_place;
    if (state->cfa.how == CFI_IS_EXPRESSION)
        return is_from_fp(cfi_expression(row, state->cfa), true, &rule->cfa_offset) &&
                       rule->cfa_offset < 0 && fp.how == CFI_AT_EXPRESSION &&
                       is_from_fp(cfi_expression(row, fp), false, &fp_place) && fp_place == 0
                   ? RULE_REALIGNED
                   : RULE_COMPLEX;
    if (state->cfa.how != CFI_IN_REGISTER || (fp.how != CFI_SAME && !is_saved_in_frame(fp)))
        return RULE_COMPLEX;
    rule->cfa_offset = state->cfa_offset;
    rule->fp_offset = fp.how == CFI_SAME ? 0 : fp.value;
    if (state->cfa.value == REGISTER_FP)
        return RULE_FP;
    /* Checked once here, so that the walk need not: both slots lie between sp and the CFA. */
    bool inside = (int64_t)rule->cfa_offset + MIN(rule->ra_offset, rule->fp_offset) >= 0;
    return state->cfa.value == REGISTER_SP && inside ? RULE_SP : RULE_COMPLEX;
}

/* Whether a fiber's maker has put `ra` there, which is then no place in a caller. */
static bool is_planted(const struct module *module, uintptr_t ra, const struct cfi_row *row) {
    if (!module)
        return fiber_is_dummy(ra);
    const uint8_t *before = (const uint8_t *)ra - FIBER_BYTES_BEFORE;
    return row && fiber_may_be_planted(row, ra) && sys_readable((uintptr_t)before) &&
           fiber_follows_return(before);
}

enum cfi_result rule_compile(uintptr_t pc, bool interrupted, struct rule *rule,
                             struct cfi_row *row) {
    uintptr_t call = call_address(pc, interrupted), ra = pc + interrupted;
    const struct module *module = module_at(call);
    *rule = (struct rule){.ra = ra, .frame = call & FRAME_OFFSET_MASK};
    if (module)
        rule->frame = module->object == object_agent()
                          ? FRAME_HIDDEN
                          : (uint64_t)module->id << FRAME_MODULE_SHIFT | (call - module->bias);

    enum cfi_result found = frames_find(module, pc, interrupted, row);
    if (!interrupted && is_planted(module, ra, found == CFI_FOUND ? row : NULL)) {
        *rule = (struct rule){.ra = ra, .frame = FRAME_HIDDEN, .kind = RULE_ROOT};
        return CFI_ABSENT;
    }
    if (found == CFI_ABSENT && module)
        found = go_frames_find(&module->go, pc, interrupted, row, rule);
    if (rule->kind == RULE_TO_GOROUTINE) {
        rule_reduce(row, rule);
        return found;
    }
    if (found == CFI_ABSENT && module)
        found = libc_find_row(module->object, pc, interrupted, row);
    if (range_has((struct range){(uintptr_t)__start_forktail_allocator_calls,
                                 (uintptr_t)__stop_forktail_allocator_calls},
                  call))
        rule->kind = RULE_IN_ALLOCATOR;
    else if (found == CFI_FOUND)
        rule->kind = rule_reduce(row, rule);
    else if (found == CFI_ABSENT)
        rule->kind = frames_guess(module, ra, rule);
    else
        rule->kind = found == CFI_NO_CALL ? RULE_NOT_CODE : RULE_MALFORMED;
    if (rule->kind != RULE_NOT_CODE && ARCH_HAS_BARE_TRAMPOLINE && sys_readable(pc) &&
        arch_is_signal_return(pc))
        rule->kind = RULE_COMPLEX;
    return found;
}

static void grow(void *context) {
    struct rules *rules = context;
    size_t slots = rules->mask + 1;
    struct rule *table = arena_take(4 * slots * sizeof *table);
    if (!table) {
        rules_clear(rules);
        return;
    }
    for (const struct rule *rule = rules->table; rule < rules->table + slots; rule++)
        if (rule->ra)
            *rules_slot(table, 4 * slots - 1, rule->ra) = *rule;
    arena_discard(rules->table, slots * sizeof *table);
    rules->table = table;
    rules->mask = 4 * slots - 1;
}

static void compile_in_place(void *context) {
    struct rule *rule = context;
    struct cfi_row row;
    rule_compile(rule->ra, false, rule, &row);
}

const struct rule *rules_add(struct rules *rules, uintptr_t ra) {
    if (rules->count > rules->mask / 2) {
        deep_call(grow, rules);
        return NULL;
    }
    struct rule *rule = rules_slot(rules->table, rules->mask, ra);
    rule->ra = ra;
    deep_call(compile_in_place, rule);
    rules->count++;
    return rule;
}
