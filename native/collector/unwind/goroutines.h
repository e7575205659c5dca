/* From a thread's own stack, where Go runs C and the vDSO, back to the goroutine's. On x86-64. */
#pragma once

#include "frames.h"

/* Moves to the caller of a STEP_GO_SWITCH. */
bool goroutines_step(struct walk *walk, const struct code *code);
