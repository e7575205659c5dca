/* Taking a thread by ptrace, for the sampler and for calls into a process. */
#pragma once

#include <signal.h>

#include "base/support.h"

/* Seizes a thread, which runs on. Returns 0 or ptrace's errno.
 *
 * A seize waits for an exec that is under way, and the exec waits for us to reap the threads that
 * it has killed. Only a handler can do that meanwhile: if others are held, `reap` is to call
 * seized_peek on each. */
int seize(pid_t tid, void (*reap)(void));

/* A stop is only looked at, never taken: taking it clears the signal that it holds, which would be
 * lost if we were killed before the release. A thread that has exited is reaped, but a main thread
 * is left for the loop that wants the process's status. */
siginfo_t seized_peek(pid_t tid, pid_t pid);

/* Waits for news of any child or tracee, and returns whether there was some. */
bool seized_wait(uint64_t patience_ns);

/* While this is on, a stop raises no SIGCHLD, so that `reap` does not run once for each thread. */
void seize_silently(bool is_on);

/* Whether a tracer is one of forktail's, such as a leak scan's helper, or has gone. */
bool seized_only_briefly_by(pid_t tracer);

/* Whether a call that this stop broke off would have gone on without us. Job control, and a signal
 * with a handler, break it off anyway. `stop` is as in si_status. */
bool seized_stop_is_our_doing(pid_t tid, int stop);
