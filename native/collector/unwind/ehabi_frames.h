/* ehabi.h, applied to other processes. Call these under `if (FRAMES_BY_EHABI)`. */
#pragma once

#include "ehabi.h"
#include "memory.h"
#include "spaces.h"

/* A file, by link-time addresses. The result lasts until the next call of anything here. */
struct ehabi_image *frames_image(const struct object *object);

/* A step through generated code. */
bool frames_step_live(struct registers *registers, struct stack_memory *memory);

/* For a thread of which /proc gives too few registers: the first place on the stack, from `lowest`
 * up, with a return address that leads on to a root. The caller's sp is `gap` bytes above it.
 * Returns 0 if there is none. */
uintptr_t frames_find_return(const struct space *space, struct stack_memory *memory,
                             uintptr_t lowest, uintptr_t gap);
