/* What shows a stray write afterwards: a pattern on both sides of a live block, and checksums of a
 * freed one. A freed block keeps its contents, so a program that reads it goes on as it would have.
 *
 * Safe in a signal handler, after fork and under threads, for a slot that the caller owns. */
#pragma once

#include "errors.h"
#include "slots.h"

/* A packed slot has at least this much on each side, and any slot uses no more than the second. */
#define LEAST_ZONE 16
#define LONGEST_ZONE 128

void zones_fill(const struct chunk *chunk, const struct slot *slot);

#ifdef ARCH_HAS_WATCHPOINTS
/* Whether all of `part` is in one of a live block's zones, and its first byte that has changed. */
bool zones_have(const struct chunk *chunk, const struct slot *slot, struct range part);
uintptr_t zones_damage_in(struct range part);
#endif

/* Only for a packed slot. */
void zones_seal(const struct slot *slot);

/* These report what they find, as strays_report_damage does. */
void zones_check_live(const struct chunk *chunk, const struct slot *slot, enum error_moment noticed,
                      const struct registers *from);
void zones_check_freed(const struct chunk *chunk, const struct slot *slot,
                       enum error_moment noticed, const struct registers *from);

/* Call with the other threads stopped. */
void zones_check_all(const struct registers *from);
