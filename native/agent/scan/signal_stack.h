/* The program's alternate signal stacks. */
#pragma once

#include "compiler.h"

/* Whether one has ever been an array in a frame of its thread's own stack. */
extern bool signal_stack_is_nested;

/* For libc's `syscall`. */
long signal_stack_by_syscall(long number, ...);
