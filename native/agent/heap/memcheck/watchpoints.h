/* The CPU's four debug registers watch what a guard page cannot: the padding of a thread's newest
 * chosen block, and its other side. Most overruns come while a new block is being filled.
 *
 * A watchpoint is a perf event, which a mapping keeps alive without a descriptor. It sends SIGTRAP,
 * and also does so for some sound accesses, such as strlen's. So a thread has one only while that
 * signal is sure to reach the agent. Only x86-64 has them: ARM's trap before the instruction, which
 * would then have to be stepped over.
 *
 * Lock-free: safe in a signal handler, after fork and under threads. */
#pragma once

#include "segment.h"
#include "slots.h"

#ifdef ARCH_HAS_WATCHPOINTS

/* Call at the start. */
void watchpoints_begin(void);

/* Call with each new block that has a guard. The thread has had `earlier` blocks from the site, and
 * `caller` is a return address. */
void watchpoints_offer(const struct slot *slot, uint64_t earlier, struct coverage *coverage,
                       uintptr_t caller);

/* Call before the zones of a block with a guard are examined. */
void watchpoints_forget(const struct slot *slot);

/* Call before the thread blocks SIGTRAP, or it might be left pending, and when it changes its
 * signal stack. */
void watchpoints_forget_own(void);

/* The same before an exec, which a trap that is pending already would outlast. */
void watchpoints_leave(void);

/* A child must not inherit a descriptor that is open for a moment. It watches the same block. */
void watchpoints_before_fork(void);
void watchpoints_after_fork(bool is_child);

#else
#define watchpoints_begin() ((void)0)
#define watchpoints_offer(...) ((void)0)
#define watchpoints_forget(slot) ((void)0)
#define watchpoints_forget_own() ((void)0)
#define watchpoints_leave() ((void)0)
#define watchpoints_before_fork() ((void)0)
#define watchpoints_after_fork(is_child) ((void)0)
#endif
