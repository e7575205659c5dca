/* Sites in a process that has a Python interpreter.
 *
 * Two Python functions under one call of the interpreter's loop have the same native stack. So a
 * stack through the interpreter has its memo apart, where it stands only for its own hash. A hash
 * of the places in the thread's Python frames is joined to that, and a cache leads to the site.
 *
 * Safe in a signal handler, after fork and under threads. Call with the thread's state entered. */
#pragma once

#include "sites.h"

struct sighting python_sites_seek(struct thread *thread, const struct caller *caller,
                                  enum hook hook);

/* Call before unmapping, without the state entered. The thread that ends the interpreter unmaps the
 * frames of the others, and one of those may be reading its own. */
void python_sites_before_unmap(void);

/* Call when the state passes to another thread or image. */
void python_sites_forget(struct thread *thread);
