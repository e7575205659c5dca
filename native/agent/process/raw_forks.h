/* Before Linux 4.14 the kernel cannot wipe the image's page in a child. libc's fork runs a handler
 * that does; these stand in for the ways of forking that run none. */
#pragma once

#include "compiler.h"

/* Each takes the arguments of libc's function, and returns what to call in its place, or NULL. */
void *raw_fork_for_clone(const uintptr_t *arguments);
void *raw_fork_for_syscall(const uintptr_t *arguments);
