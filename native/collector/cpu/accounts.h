/* The CPU time that the kernel has accounted, against which samples are reconciled. A process's
 * clocks are read while it lives, less often as it ages. */
#pragma once

#include "tracked.h"

/* Leaves out the time that it has used so far. */
void accounts_begin(struct process *process);

/* Reads its clocks, which works until it is reaped. Returns whether they moved. */
bool accounts_update(struct process *process);

/* Call when the kernel says that its last thread has exited, which may not be so. */
void accounts_note_exit(struct process *process);

void accounts_write(struct process *process);

/* Reads the clocks that are due, and lets go of processes that have exited. */
void accounts_poll(uint64_t now);

/* Writes every process's last figures, and the total of the whole tree. */
void accounts_finish(void);
