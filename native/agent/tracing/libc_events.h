/* An event for each call of the malloc family. The hooks forward to a wrapper in place of the real
 * function, so they cost nothing more when these are not asked for. */
#pragma once

#include "compiler.h"

/* Does nothing unless a rule names them. Call again if the hooks' targets have been reset. */
void libc_events_begin(void);

bool libc_events_are_named(void);
