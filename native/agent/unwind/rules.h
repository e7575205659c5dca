/* A thread's cache of unwind rules, keyed by return address. Nearly every frame reduces to a few
 * offsets from sp or fp; the rest send the walk to the full unwinder.
 *
 * A cache belongs to one thread state, so it needs no lock and is sound after fork. */
#pragma once

#include "cfi.h"
#include "cgo.h"

/* Code that calls the real allocator. An allocation with such a frame on its stack is the allocator
 * at work for itself, not the program's. Unlike a flag, this survives exceptions and longjmp. */
#define CALLS_ALLOCATOR __attribute__((section("forktail_allocator_calls")))

enum rule_kind {
    RULE_ROOT, /* also an empty slot, which is what a null return address finds */
    RULE_SP,
    RULE_FP,
    RULE_FP_GUESSED, /* no unwind tables, as in JIT code */
    RULE_REALIGNED,  /* the CFA is stored at fp + cfa_offset, and the caller's fp at fp */
    RULE_IN_ALLOCATOR,
    RULE_COMPLEX,
    RULE_TO_GOROUTINE, /* as RULE_SP, once `cgo` has led back to that stack */
    RULE_MALFORMED,
    RULE_FRAMELESS, /* neither unwind tables nor a frame pointer */
    RULE_NOT_CODE,
};

static inline bool rule_lacks_tables(enum rule_kind kind) {
    return kind == RULE_FP_GUESSED || kind == RULE_FRAMELESS;
}

struct rule {
    uintptr_t ra;
    uint64_t frame; /* as in site_record */
    int32_t cfa_offset;
    int32_t ra_offset; /* from the CFA */
    int32_t fp_offset; /* from the CFA; 0 if fp is unchanged */
    uint16_t kind;
    struct cgo_slots cgo;
};

struct rules {
    struct rule *table;
    uintptr_t mask;
    uint32_t count;
};

bool rules_init(struct rules *rules);
void rules_clear(struct rules *rules);

/* Works out the rule for a return address, or for where a signal struck, and leaves the tables' row
 * in `row` if there is one. */
enum cfi_result rule_compile(uintptr_t pc, bool interrupted, struct rule *rule,
                             struct cfi_row *row);

/* The kind of rule that a row comes to. Its offsets are left in `rule`. */
enum rule_kind rule_reduce(const struct cfi_row *row, struct rule *rule);

/* Returns NULL if earlier rules had to move or go; the walk must then begin again. */
const struct rule *rules_add(struct rules *rules, uintptr_t ra);

/* The low bits of return addresses are as good as a hash. */
ALWAYS_INLINE struct rule *rules_slot(struct rule *table, uintptr_t mask, uintptr_t ra) {
    struct rule *rule = &table[ra & mask];
    while (unlikely(rule->ra != ra) && rule->ra)
        rule = &table[(rule - table + 1) & mask];
    return rule;
}
