/* Sampling a running thread by ptrace. It is seized for that one sample only: a traced thread
 * freezes at its next signal until its tracer acts. Should we die, the kernel lets it go. */
#pragma once

#include "tracked.h"

/* Marks it for a sample that stands for its `owed_ns`, if it can have one now. */
void stop_mark(struct thread *thread);

/* Asks those of its threads that are marked to stop. */
void stops_request(struct process *process);

/* Samples and releases each thread as it stops, for at most `patience`. One that is slow to leave
 * the kernel is dealt with by a later call. Returns whether any is left. */
bool stops_collect(uint64_t patience);

/* Takes over a thread that is seized and slow to stop, to release it when it does. */
void stop_adopt(pid_t tid, pid_t pid);

/* For whoever else seizes threads. Safe in a signal handler. */
void stops_reap_the_killed(void);

/* For whoever else waits for children. `stop` is as in si_status. Returns whether it was ours. */
bool stop_claim(pid_t tid, int stop);
