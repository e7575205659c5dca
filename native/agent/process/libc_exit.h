/* The exit handlers of glibc and of musl. Call libc_watch_* only at the start. */
#pragma once

#include "compiler.h"

/* Returns false if there is no handler that is told the status and runs after the destructors. */
bool libc_watch_exit(void (*handler)(int status, void *unused));
void libc_watch_quick_exit(void (*handler)(void));

/* Does for the streams what exit does after its last handler. Only for such a handler. */
void libc_flush_at_exit(void);
