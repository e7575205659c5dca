/* Where blocked threads wait. Nothing is stopped: /proc gives a blocked thread's system call, stack
 * pointer and pc, and its stack holds still to be read. */
#pragma once

#include "tracked.h"

enum thread_state { THREAD_RUNNING, THREAD_BLOCKED, THREAD_UNREADABLE };

/* Looks at a thread, and if it is blocked, begins a wait that dates from `since`. */
enum thread_state wait_begin(struct thread *thread, uint64_t since);

/* Writes the part of its wait that lies before `at`, if that has become long. */
void wait_continue(struct thread *thread, uint64_t at);

/* Writes the rest of its wait, if it has one. */
void wait_end(struct thread *thread, uint64_t at);
