/* Where the stacks of fibers end: common/fibers.h, applied to other processes. */
#pragma once

#include "frames.h"

/* These two take a return address at link time. The first is for one that has no row. */
bool fiber_root_is_at(const struct object *object, uint64_t pc);
bool fiber_root_is_planted(const struct object *object, uint64_t pc, const struct cfi_row *row);

/* For a walk that unwind tables have led to where no code is. It may set `guessed`. */
bool fiber_root_is_reached(struct walk *walk);
