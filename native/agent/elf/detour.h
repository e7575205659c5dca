/* Hooks a function by putting a jump at its start. Unlike a change of symbols, that catches direct
 * calls, and calls through pointers that were taken earlier.
 *
 * The code that a detour adds is never unmapped, so a thread may be in it when the jump is taken
 * out. One caller at a time, with no other thread running. */
#pragma once

#include "object.h"

/* Prepares a detour, and returns what to call for the function as it was, or NULL if it cannot be
 * done. A function whose size is not known has an empty range. */
void *detour_add(const struct link_map *object, struct range function, const void *hook,
                 const void *preserver);

bool detour_exists(uintptr_t function);

/* Whether a thread that is to go on at `pc` would find itself in the middle of a new jump. */
bool detours_would_split(uintptr_t pc);

bool detours_install(void);
void detours_remove(void);
