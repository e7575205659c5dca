/* Pages that fault. A guard is a marker in the page table where the kernel has those (Linux 6.13),
 * and else a mapping of its own, of which a process may have only so many.
 *
 * Safe in a signal handler, after fork and under threads. Every range is of whole pages. */
#pragma once

#include "elf/object.h"

/* Whether another slot may get guards. Call pages_forget_slot when one that has is unmapped. */
bool pages_admit_slot(void);
void pages_forget_slot(void);

bool pages_guard(uintptr_t page);

/* False until the first guard has shown it. */
bool pages_have_markers(void);

/* For a slot's pages and the guard after them. A closed slot keeps its contents. */
void pages_close(struct range data);
bool pages_reopen(struct range data);

/* Lets the program use the range, guards and all. From then on, any guard may need renewing. */
bool pages_give_way(struct range range);
extern HIDDEN bool pages_gave_way;
