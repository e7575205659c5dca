/* Sampling a thread that signals are addressed to: the main thread, or one that has children.
 *
 * While it is traced, the kernel does not drop a signal that the process ignores, such as SIGCHLD.
 * It wakes another thread for it, and so breaks off that one's call. An escort traces those others
 * meanwhile, without stopping them, so that such a call can be resumed. The threads that they start
 * are traced from birth. Only a tracer's exit lets go of threads that have not stopped, so each
 * escort is a thread of the collector's.
 *
 * A signal can still slip through in the microsecond of the release. So once an escort has had to
 * resume a call, that process's addressed threads are left alone, with a gap. */
#pragma once

#include "tracked.h"

bool escort_is_needed(const struct thread *thread);

/* Samples those of its threads that are due. It must have no escort yet. */
void escort_begin(struct process *process);

/* Records the samples that are done. Returns whether any is left. */
bool escorts_collect(void);

/* Whether one has this thread's process, whose stops nobody else may wait for. */
bool escorts_have(pid_t tid);
