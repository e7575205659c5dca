/* Learning of processes from /proc: those that were there before recording began, and all of them
 * where the kernel gives no task records. */
#pragma once

#include "tracked.h"

/* Starts to track a process and its threads. Returns NULL if it has gone. */
struct process *survey_process(pid_t pid, uint64_t at);

/* The thread that a record names, which is taken on if it is new. NULL if it has no number. */
struct thread *survey_thread(pid_t pid, pid_t tid, uint64_t at);

/* Adds its new threads, and retires those that have gone. */
void survey_threads(struct process *process);

/* Takes on the descendants of tracked processes, and our own orphans; or every process. */
void survey_descendants(bool everybody);

/* Writes a process's executable, name and arguments as they are now. */
void survey_describe(struct process *process, bool execed);

/* For a polled process: notices an exec, a new name, new mappings and its exit. */
void survey_changes(struct process *process);

/* Whether a process or thread may have been started since the last call. */
bool survey_is_due(void);

/* Set once an attach has found all that were there before it. */
extern bool survey_is_complete;
