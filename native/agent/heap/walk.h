/* The stack walk that runs on every allocation.
 *
 * Following rules is a chain of dependent loads, but most of a stack is the same as last time. So a
 * walker keeps the last stack, and a list of every word that its outer frames were derived from.
 * Comparing those words is cheap, as the loads are independent. Once a walk reaches a frame with
 * the same sp, return address and (if it matters) fp, and all words beyond it are unchanged, the
 * rest of the walk would go as it did before, and is not made.
 *
 * A walker belongs to one thread state. It reads only memory known to be mapped. */
#pragma once

#include "arch.h"
#include "base/sys.h"
#include "unwind/modules.h"
#include "unwind/rules.h"

/* The registers of a hook's caller. */
struct caller {
    uintptr_t ra;
    uintptr_t sp;
    uintptr_t fp;
};

#ifdef ARCH_RESERVE_FP
ARCH_RESERVE_FP
#else
#define ARCH_CALLER_FP() (*(uintptr_t *)__builtin_frame_address(0))
#endif
#define CALLER() \
    ((struct caller){(uintptr_t)__builtin_return_address(0), ARCH_CALLER_SP(), ARCH_CALLER_FP()})

struct frame {
    uintptr_t sp;
    uintptr_t ra;
    uintptr_t fp;
    uint64_t frame;    /* as in site_record */
    uint64_t hash;     /* of this frame and all outer ones */
    uint32_t checks;   /* how many words the outer frames were derived from */
    uint32_t needs_fp; /* whether they depend on fp here */
};

struct check {
    const uintptr_t *place;
    uintptr_t value;
};

struct step {
    uintptr_t sp;
    uintptr_t ra;
    const uintptr_t *fp;
    const struct rule *rule;
};

struct walker {
    struct frame *frames; /* outermost first, after a sentinel that no sp exceeds */
    struct frame *top;    /* the innermost frame that may be reused, or the sentinel */
    struct check *checks; /* outermost first, then one that never holds */
    struct step *steps;   /* the new frames of the walk in progress, innermost first */
    uint32_t capacity;    /* 0 after a stack that was cut, so that the fast walk gives up at once */
    uint32_t generation;  /* of the modules */
    struct rules rules;
    struct range stack;   /* the part of the thread's own stack that is known to be mapped */
    uintptr_t floor;      /* no address below this is on that stack */
    enum stack_end end;   /* of the last walk */
    uint32_t allotted;    /* the frames that the tables have room for */
    bool was_interrupted; /* is set by a walk out of a signal handler, and never cleared */
};

bool walker_init(struct walker *walker);
/* Call when the walker passes to another thread. */
void walker_adopt(struct walker *walker);

/* The walk for everything that the fast one declines: new stack pages, coroutines, signal handlers,
 * unloaded modules, full tables. */
const struct frame *walk_carefully(struct walker *walker, uintptr_t ra, uintptr_t sp, uintptr_t fp);

/* Whether `sp` is on the thread's own stack: mapped all the way up to what is known of it. */
bool walk_is_on_own_stack(struct walker *walker, uintptr_t sp);

/* Extends a run of mapped stack up to `wanted`, as far as it can. Returns the new end. */
uintptr_t walk_probe_up(uintptr_t end, uintptr_t wanted);

/* The CFA of a RULE_TO_GOROUTINE, or 0 if its frame cannot be read. */
uintptr_t walk_to_goroutine(const struct rule *rule, uintptr_t sp);

/* Where the steps of a stack that has filled the tables are to end. */
struct step *walk_cut(const struct walker *walker);

enum walk_outcome {
    WALK_DONE,
    WALK_IN_ALLOCATOR,
    WALK_AGAIN,
    WALK_FULL,
    WALK_COMPLEX,
    WALK_TO_GOROUTINE
};

extern const struct check check_never_holds;

ALWAYS_INLINE struct frame *walk_reusable_top(const struct walker *walker) {
    const struct check *check = walker->checks;
    while (*check->place == check->value)
        check++;
    struct frame *top = walker->top;
    while (top->checks > (uint32_t)(check - walker->checks))
        top--;
    return top;
}

/* Puts the new steps on top of `outer`, and notes the words that each was derived from. */
ALWAYS_INLINE struct frame *walk_push(struct walker *walker, struct frame *outer,
                                      const struct step *step) {
    const struct step *first = walker->steps;
    struct check *checks = walker->checks;
    uint32_t count = outer->checks;
    bool needs_fp = outer->needs_fp;
    uint64_t hash = outer->hash;
    while (step-- != first) {
        const struct rule *rule = step->rule;
        uintptr_t cfa = outer->sp;
        if (likely(outer != walker->frames)) {
            checks[count++] =
                (struct check){(uintptr_t *)(cfa + arch_return_offset(rule->ra_offset)), outer->ra};
            if (unlikely(rule->kind == RULE_REALIGNED)) {
                checks[count++] = (struct check){(uintptr_t *)(*step->fp + rule->cfa_offset), cfa};
                if (needs_fp)
                    checks[count++] = (struct check){(uintptr_t *)*step->fp, outer->fp};
            } else if (needs_fp && rule->fp_offset) {
                checks[count++] = (struct check){(uintptr_t *)(cfa + rule->fp_offset), outer->fp};
                needs_fp = false;
            }
            needs_fp |= rule->kind != RULE_SP;
        }
        hash = hash_step(hash, rule->frame);
        *++outer =
            (struct frame){step->sp, step->ra, *step->fp, rule->frame, hash, count, needs_fp};
    }
    checks[count] = check_never_holds;
    return outer;
}

/* The CFA of a frame that is not found from sp, or 0 if it would be out of bounds. */
ALWAYS_INLINE uintptr_t walk_cfa_from_fp(const struct rule *rule, uintptr_t sp, uintptr_t fp,
                                         uintptr_t limit) {
    uintptr_t cfa = fp + rule->cfa_offset;
    if (fp % sizeof fp)
        return 0;
    if (unlikely(rule->kind == RULE_REALIGNED))
        cfa = cfa >= sp && cfa < fp && fp < limit ? *(uintptr_t *)cfa : 0;
    return cfa > sp && cfa - sp >= (uintptr_t)-MIN(rule->ra_offset, rule->fp_offset) ? cfa : 0;
}

/* Walks from `caller`, on a stack that is mapped from its sp up to `limit`. A `foreign` stack may
 * go on beyond that. On WALK_DONE, `walker->top` is the innermost frame. */
ALWAYS_INLINE enum walk_outcome walk_frames(struct walker *walker, const struct caller *caller,
                                            uintptr_t limit, bool foreign, bool may_cut) {
    struct frame *known = walk_reusable_top(walker);
    struct step *step = walker->steps, *no_room = step + walker->capacity;
    struct rule *table = walker->rules.table;
    uintptr_t mask = walker->rules.mask, sp = caller->sp, ra = caller->ra;
    const uintptr_t *fp = &caller->fp;
    enum stack_end end = STACK_ROOT;
    for (;;) {
        while (known->sp < sp)
            known--;
        if (known->sp == sp && known->ra == ra && (!known->needs_fp || known->fp == *fp))
            goto joined;
        if (unlikely(step == no_room)) {
            if (!may_cut)
                return WALK_FULL;
            step = walk_cut(walker);
            end = STACK_TOO_DEEP;
            break;
        }
        const struct rule *rule = rules_slot(table, mask, arch_code_address(ra));
        if (unlikely(rule->ra != arch_code_address(ra)) &&
            !(rule = rules_add(&walker->rules, arch_code_address(ra))))
            return WALK_AGAIN;
        *step++ = (struct step){sp, ra, fp, rule};

        uintptr_t cfa = sp + rule->cfa_offset;
        if (unlikely(rule->kind != RULE_SP)) {
            if (rule->kind == RULE_ROOT) {
                /* Only a coroutine's stack ends in a null return address. */
                end = ra || foreign ? STACK_ROOT : STACK_BAD_FRAME;
                break;
            }
            if (rule->kind == RULE_IN_ALLOCATOR || rule->kind == RULE_COMPLEX)
                return rule->kind == RULE_COMPLEX ? WALK_COMPLEX : WALK_IN_ALLOCATOR;
            cfa = rule->kind <= RULE_REALIGNED ? walk_cfa_from_fp(rule, sp, *fp, limit) : 0;
            if (unlikely(rule->kind == RULE_REALIGNED) && cfa)
                fp = (const uintptr_t *)*fp;
            if (unlikely(rule->kind == RULE_TO_GOROUTINE)) {
                if (!foreign)
                    return WALK_TO_GOROUTINE;
                cfa = walk_to_goroutine(rule, sp);
                limit = ALIGN_UP(cfa, page_size);
            }
        }
        if (foreign && cfa > limit)
            limit = walk_probe_up(limit, cfa);
        if (unlikely(cfa - 1 >= limit)) {
            step -= rule->kind == RULE_NOT_CODE;
            bool guessed = step > walker->steps && rule_lacks_tables(step[-1].rule->kind);
            end = guessed ? STACK_NO_UNWIND_INFO : STACK_BAD_FRAME;
            break;
        }
        fp = rule->fp_offset ? (const uintptr_t *)(cfa + rule->fp_offset) : fp;
        ra = *(const uintptr_t *)(cfa + arch_return_offset(rule->ra_offset));
        sp = cfa;
    }
    known = walker->frames;
joined:
    if (unlikely(known - walker->frames > no_room - step))
        return WALK_FULL;
    walker->top = walk_push(walker, known, step);
    walker->end = end;
    return WALK_DONE;
}

ALWAYS_INLINE void walker_forget(struct walker *walker) {
    walker->top = walker->frames;
    walker->checks[0] = check_never_holds;
}

/* Returns the innermost frame of the caller's stack; the others lie before it, from
 * `walker->frames[1]`. Returns NULL if the caller is the allocator itself. */
ALWAYS_INLINE const struct frame *walk(struct walker *walker, const struct caller *caller) {
    if (likely(range_has(walker->stack, caller->sp) &&
               walker->generation == PEEK(modules_generation) &&
               walk_frames(walker, caller, walker->stack.end, false, false) == WALK_DONE)) {
        const struct frame *top = walker->top;
        if (unlikely(walker->end != STACK_ROOT))
            walker_forget(walker);
        return top;
    }
    return walk_carefully(walker, caller->ra, caller->sp, caller->fp);
}
