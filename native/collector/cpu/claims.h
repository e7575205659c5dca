/* Proving that a stack held a lock.
 *
 * A critical section may last microseconds, so a sample from about the right time shows nothing.
 * A stack is charged with a wait only if, while its thread stood still at that stack, the lock
 * named the thread as its owner and a waiter was asleep on the lock. */
#pragma once

#include "call.h"
#include "tracked.h"

/* Of one thread at a time. Its further locks have an unknown holder. */
#define MOST_CLAIMS 4

/* That the threads which wait for a lock have waited `weight` for its owner. */
struct claim {
    uint32_t lock;
    int owner; /* as the lock has it */
    pid_t holder;
    uint64_t weight;
    uint64_t at;      /* when it was last added to */
    struct call wait; /* one of theirs */
};

struct claims {
    size_t count;
    struct claim items[MOST_CLAIMS];
};

/* Whether the call's thread is asleep on that futex now. */
bool is_asleep_in(const struct call *wait);

/* Call while the holder stands still. Any of the collector's threads may. */
bool claim_stands(const struct claim *claim);

/* Keeps a claim until its holder is next stopped. Those of several rounds add up. */
void claim_defer(const struct claim *claim);

/* Drops those whose holders have not been stopped for a while. */
void claims_expire(uint64_t now);

/* How long to leave a holder alone that has just been let go. On a busy machine a stop is slow, and
 * all who wait for the lock pay for it. */
uint64_t claims_rest(const struct thread *holder);

/* Hands over those that this stop is for. The thread has let go of its other locks by now. */
void claims_take(struct claims *claims, const struct thread *holder);

/* Leaves only those that stand. */
void claims_check(struct claims *claims);
