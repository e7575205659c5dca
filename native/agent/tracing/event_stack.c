#include "event_stack.h"

#include "base/deep.h"
#include "heap/walk.h"
#include "known_rules.h"
#include "unwind/full.h"

#define WITNESSES_KEPT 4
/* A kind of known rule, beside those of enum rule_kind. */
#define RULE_SIGNAL_FRAME UINT16_MAX

typedef uint64_t loose_frame __attribute__((aligned(1), may_alias));

/* As in a walker. Only deep work changes it, and `mapped.end` only once, from 0. */
static __thread struct {
    struct range mapped;
    uintptr_t floor;
} own __attribute__((tls_model("initial-exec")));

static bool is_unexplored(uintptr_t sp) {
    uintptr_t end = own.mapped.end;
    SIGNAL_FENCE();
    return !end || (sp >= own.floor && sp < own.mapped.begin);
}

static void explore(void *sp) {
    struct check none;
    struct walker walker = {.checks = &none, .stack = own.mapped, .floor = own.floor};
    if (!own.mapped.end)
        walker_adopt(&walker);
    walk_is_on_own_stack(&walker, (uintptr_t)sp);
    own.mapped = walker.stack;
    own.floor = walker.floor;
}

/* `context` points to where the frames go, and is moved past them. */
static void walk_fully(void *context) {
    loose_frame *at = *(loose_frame **)context, *full = at + MAX_EVENT_FRAMES;
    struct unwinder unwinder;
    struct rule rule;
    UNWINDER_START(&unwinder);
    unwinder.follows_go = true;
    bool more = true;
    while (more && at < full) {
        bool is_call = !unwinder.registers.interrupted;
        more = unwinder_step(&unwinder, &rule);
        if (more && unwinder.registers.interrupted)
            rule.kind = RULE_SIGNAL_FRAME;
        if (is_call && rule.ra)
            known_rules_add(rule.ra, rule);
        if (rule.frame != FRAME_HIDDEN)
            *at++ = rule.frame;
    }
    if (more || unwinder.end != STACK_ROOT)
        *at++ = FRAME_HIDDEN;
    *(loose_frame **)context = at;
}

struct crossing {
    struct caller caller; /* at a signal frame, and then beyond the frame that it interrupted */
    uint64_t frame;       /* that one */
    bool is_done;
};

/* A signal frame has every register, so the full unwinder can start there. */
static void cross_signal_frame(void *context) {
    struct crossing *crossing = context;
    struct unwinder unwinder;
    struct registers *registers = &unwinder.registers;
    struct rule rule;
    unwinder_init(&unwinder);
    registers->pc = crossing->caller.ra;
    registers->value[REGISTER_SP] = crossing->caller.sp;
    registers->value[REGISTER_FP] = crossing->caller.fp;
    if (unwinder_step(&unwinder, &rule) && registers->interrupted &&
        unwinder_step(&unwinder, &rule) && !registers->interrupted)
        *crossing = (struct crossing){
            {registers->pc, registers->value[REGISTER_SP], registers->value[REGISTER_FP]},
            rule.frame,
            true};
}

/* Code that is on the stack stays, so one walk need not ask twice about it. */
ALWAYS_INLINE bool is_vouched_for(uint64_t *places, struct witness witness, uintptr_t ra) {
    uint64_t *place = &places[(witness.place >> FRAME_MODULE_SHIFT) % WITNESSES_KEPT];
    if (*place == witness.place)
        return true;
    *place = witness.place;
    return witness_holds(witness, ra);
}

static NOINLINE uintptr_t to_goroutine(struct cgo_slots slots, int32_t cfa_offset, uintptr_t sp) {
    return walk_to_goroutine(&(struct rule){.cfa_offset = cfa_offset, .cgo = slots}, sp);
}

/* Returns NULL if it gives up. A fiber's or a goroutine's stack may go, so that is probed each
 * time.
 */
ALWAYS_INLINE loose_frame *walk_quickly(loose_frame *at, struct caller caller) {
    struct known_rule *table = LOAD(known_rules);
    const loose_frame *full = at + MAX_EVENT_FRAMES;
    uintptr_t ra = caller.ra, sp = caller.sp, fp = caller.fp;
    bool is_foreign = !range_has(own.mapped, sp);
    uintptr_t limit = is_foreign ? ALIGN_UP(sp + 1, page_size) : own.mapped.end;
    uint64_t places[WITNESSES_KEPT] = {0};
    if (!table)
        return NULL;
    while ((ra = arch_code_address(ra))) {
        struct rule rule;
        struct witness witness;
        if (unlikely(!known_rules_find(table, ra, &rule, &witness)) ||
            (witness.place && !is_vouched_for(places, witness, ra)))
            return NULL;
        if (rule.frame != FRAME_HIDDEN)
            *at++ = rule.frame;

        uintptr_t cfa = sp + rule.cfa_offset;
        if (unlikely(rule.kind != RULE_SP)) {
            if (rule.kind == RULE_ROOT)
                break;
            if (rule.kind == RULE_FRAMELESS)
                goto cut;
            if (rule.kind == RULE_SIGNAL_FRAME) {
                struct crossing crossing = {{ra, sp, fp}, 0, false};
                deep_call(cross_signal_frame, &crossing);
                if (!crossing.is_done || at + 1 >= full)
                    return NULL;
                if (crossing.frame != FRAME_HIDDEN)
                    *at++ = crossing.frame;
                ra = crossing.caller.ra, sp = crossing.caller.sp, fp = crossing.caller.fp;
                is_foreign = !range_has(own.mapped, sp);
                limit = is_foreign ? ALIGN_DOWN(sp, page_size) : own.mapped.end;
                continue;
            }
            cfa = rule.kind <= RULE_REALIGNED ? walk_cfa_from_fp(&rule, sp, fp, limit) : 0;
            if (rule.kind == RULE_REALIGNED && cfa)
                fp = *(const uintptr_t *)fp;
            if (FOLLOWS_CGO && rule.kind == RULE_TO_GOROUTINE) {
                cfa = to_goroutine(rule.cgo, rule.cfa_offset, sp);
                limit = ALIGN_UP(cfa, page_size);
                is_foreign = true;
            }
        }
        if (unlikely(at == full))
            goto cut;
        if (unlikely(cfa - 1 >= limit) &&
            (!cfa || !is_foreign || cfa > (limit = walk_probe_up(limit, cfa))))
            return NULL;
        fp = rule.fp_offset ? *(const uintptr_t *)(cfa + rule.fp_offset) : fp;
        ra = *(const uintptr_t *)(cfa + arch_return_offset(rule.ra_offset));
        sp = cfa;
    }
    return at;
cut:
    *at = FRAME_HIDDEN;
    return at + 1;
}

NOINLINE uint8_t *event_stack_write(uint8_t *at) {
    struct caller caller = CALLER();
    if (unlikely(is_unexplored(caller.sp)))
        deep_call(explore, (void *)caller.sp);
    loose_frame *end = walk_quickly((loose_frame *)at, caller);
    if (likely(end))
        return (uint8_t *)end;
    deep_call(walk_fully, &at);
    return at;
}
