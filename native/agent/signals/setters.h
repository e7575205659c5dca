/* The hooks on libc's functions that set a signal's action, or tell it. They show the program its
 * own actions. Safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* For libc's `syscall`. */
long setters_by_syscall(long number, ...);

/* Makes libc's own symbols lead to the hooks, for a library that binds straight to libc. Returns
 * false if they are out of reach. It needs much stack. */
bool setters_rebind_definitions(void);
