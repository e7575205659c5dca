/* An event for each call of the malloc family. The hooks forward to a wrapper in place of the real
 * function, so they cost nothing more when these are not asked for. */
#pragma once

/* Does nothing unless a rule names them. Call again if the hooks' targets have been reset. */
void libc_events_begin(void);
