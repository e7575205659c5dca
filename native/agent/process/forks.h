/* Every way of forking that passes through libc. The parent tells of each child, since without perf
 * events one that never allocates would be unknown. Before Linux 4.14 the kernel cannot wipe the
 * image's page in a child; libc's fork runs a handler that does, and these hooks do it for the
 * rest.
 */
#pragma once

#include "compiler.h"

#define NR_CLONE3 435 /* everywhere, but older headers lack it */

/* Takes the arguments of libc's `syscall` for fork, clone or clone3, and returns what to call. */
void *forks_route_syscall(const uintptr_t *arguments);
