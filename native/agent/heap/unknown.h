/* Functions that may allocate or free, that the program uses, and that have no hook. Each is a gap
 * under its own name, in this image and its fork children. */
#pragma once

#include "segment.h"

/* Safe in a signal handler, after fork and under threads. Only the first few names are kept. */
void unknown_note(enum unknown_kind kind, const char *name);

bool unknown_is_any(void);

/* Call when an image begins to record, for those that were noted before. */
void unknown_announce_all(void);

/* Whether a function of an allocator's is neither hooked nor known to leave blocks alone. */
bool unknown_is_strange(const char *name);

/* These two are steps of allocator_init. The first looks at what is taken from the allocators'
 * libraries; the second at the calls to an allocator in the executable whose names start so. */
void unknown_check_libraries(void);
void unknown_check_executable(const char *prefix);
