/* Calls a function of the program's so that the program cannot tell: in a copy of the process,
 * which can neither make a system call that has an effect nor write to shared memory. One caller at
 * a time, with signals blocked and the other threads stopped. */
#pragma once

#include "compiler.h"

typedef const char *text_function(void);

/* Leaves the result in `text`, a shared mapping of `size` zeros, cut to fit with no NUL if it is
 * too long. Returns false if the function could not be called, or did not return. */
bool isolated_call(text_function *function, char *text, size_t size);
