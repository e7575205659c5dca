/* The hooks by which a thread sends its own process a fatal signal. The kernel would have ended the
 * caller within the call, whichever thread it chose for the signal. So the caller waits for that.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

/* For libc's `syscall`, with kill and tgkill. */
long senders_by_syscall(long number, ...);
