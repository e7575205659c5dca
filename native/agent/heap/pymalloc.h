/* The small blocks that Python's own allocator serves from its arenas.
 *
 * The hooks go in front of that allocator by PyMem_SetAllocator, as tracemalloc's do. It still
 * serves every request, and passes the large ones on to malloc, whose hook records them.
 *
 * The hooks run under the GIL. The rest is safe after fork and under threads. */
#pragma once

#include "python/interpreter.h"

/* Installs the hooks, once the interpreter has chosen its allocator. Returns false while it has
 * not, and from when it ends, since it may choose again. */
bool pymalloc_settle(const struct interpreter *interpreter);

/* For an attach and a detach. Call with the other threads stopped. */
void pymalloc_enter(void);
void pymalloc_leave(void);
