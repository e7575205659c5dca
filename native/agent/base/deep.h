/* Work that needs much stack runs on one of the agent's, since the program may have little left: it
 * may be in a coroutine, in a signal handler, or near the end of a small thread's stack.
 *
 * Signals are blocked meanwhile. So no handler runs on that stack, sees its address or jumps away
 * from it, and a lock that the work takes is always let go. That costs two system calls, so this is
 * not for what every allocation does. Safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* The work must return. Where signals cannot be blocked, or memory has run out, it runs in place.
 */
void deep_call(void (*work)(void *), void *context);

/* Whether `sp` is on one of those stacks. The frames beyond it may be at any address. */
bool deep_stack_has(uintptr_t sp);
