/* The kernel kills a process whose thread faults with SIGSEGV blocked, and many threads block every
 * signal. So libc's functions are made to leave that one out, and to tell the thread what it asked
 * for. The hooks are safe in a signal handler, after fork and under threads. */
#pragma once

/* Call at the start. */
void masks_begin(void);
