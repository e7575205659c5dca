/* The unwind rules that events' stacks have needed, by return address. All threads share them, so a
 * new thread, a signal handler and a fork child need no state of their own.
 *
 * Without the heap's hooks nobody sees an unload, so nothing here is ever voided. Instead a rule of
 * code that may go has a witness, and holds only while that same file is at that same address.
 *
 * It is only a cache, of a fixed size. Lock-free: safe in a signal handler, after fork and under
 * threads. */
#pragma once

#include "unwind/modules.h"
#include "unwind/rules.h"

#define KNOWN_RULES 8192
#define KNOWN_RULE_TRIES 4

struct witness {
    uint64_t place;              /* one for each file and address; 0 if the code cannot go */
    const struct module *module; /* NULL for generated code */
    uint32_t build_id;           /* where that is, from the module's bias */
};

struct known_rule {
    _Alignas(64) uint32_t version; /* odd while it is being written */
    struct rule rule;
    struct witness witness;
};

/* NULL until the first is added. */
extern HIDDEN struct known_rule *known_rules;

/* Call on a deep stack, with what the full unwinder has found for a return address of the thread.
 */
void known_rules_add(uintptr_t ra, struct rule rule);

/* Whether the code at `ra`, which is on the calling thread's stack, is what it was. */
bool witness_holds(struct witness witness, uintptr_t ra);

ALWAYS_INLINE struct known_rule *known_rules_slot(struct known_rule *table, uintptr_t ra,
                                                  unsigned tries) {
    return &table[(ra + tries) % KNOWN_RULES];
}

/* A reader that sees a slot's version change takes nothing from it. */
ALWAYS_INLINE bool known_rules_find(struct known_rule *table, uintptr_t ra, struct rule *rule,
                                    struct witness *witness) {
    for (unsigned tries = 0; tries < KNOWN_RULE_TRIES; tries++) {
        const struct known_rule *slot = known_rules_slot(table, ra, tries);
        uint32_t version = LOAD(slot->version);
        if (likely(PEEK(slot->rule.ra) == ra)) {
            *rule = slot->rule;
            *witness = slot->witness;
            __atomic_thread_fence(__ATOMIC_ACQUIRE);
            return PEEK(slot->version) == (version & ~1u);
        }
    }
    return false;
}
