/* Reads and writes outside a moved block, or in a freed one.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "errors.h"
#include "slots.h"

/* As neighbours_describe, for an address in a chunk. Returns the slot that it tells of, or NULL. */
const struct slot *strays_describe(uintptr_t address, struct error_facts *facts);

/* Reports an access that is about to be made, and lets it through for `length` bytes. */
void strays_report_access(uintptr_t address, size_t length, enum error_access access);

#ifdef ARCH_HAS_WATCHPOINTS
/* Reports an access beside a live block that the instruction at `from` has just made. */
void strays_report_done(const struct slot *slot, uintptr_t address, enum error_access access,
                        const struct registers *from);
#endif

/* Reports a write that has come to light later, unless its site has had such a report at once. The
 * stack is that of `from`, or of the caller if that is NULL. */
void strays_report_damage(const struct slot *slot, uint32_t state, uintptr_t address,
                          enum error_moment noticed, const struct registers *from);

/* For actions_filter_faults. The faulting instruction then runs again, and succeeds. */
bool strays_filter_fault(const siginfo_t *info, ucontext_t *context);
