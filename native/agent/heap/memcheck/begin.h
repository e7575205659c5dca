/* Starting --memcheck, and whether the program's allocator allows it. */
#pragma once

#include "compiler.h"

/* Call at the start if it may be wanted later, before any other thread exists. `is_traced` says
 * that the allocator's calls are to be events, for which they must reach it. */
void memcheck_prepare(bool is_traced);

/* Call when an image begins to record its heap. */
void memcheck_begin(void);

/* No more blocks are moved, here or in a fork child. Safe anywhere. */
void memcheck_give_up(void);
