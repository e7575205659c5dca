/* The stack of an event.
 *
 * The quick walk follows known rules, and gives up at anything else: a new return address, a
 * complex rule, a frame out of bounds. The full unwinder then does the whole stack, and makes its
 * rules known. So both give the same frames. Safe in a signal handler, after fork and under
 * threads. */
#pragma once

#include "chunks.h"

#define EVENT_STACK_BYTES ((MAX_EVENT_FRAMES + 1) * sizeof(uint64_t))

/* Writes the caller's frames at `at`, innermost first and without the agent's own, and returns
 * their end. A hidden frame at the end marks the stack as cut. */
uint8_t *event_stack_write(uint8_t *at);
