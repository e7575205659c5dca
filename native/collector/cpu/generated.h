/* Code that a process generates. A JIT lists its names in /tmp/perf-PID.map, often only as it
 * exits, so the folder is held open and the file is saved when the program has ended. */
#pragma once

#include "tracked.h"

/* The binary that stands for all generated code of a `struct process`. */
uint32_t generated_code_binary(void *process);

void generated_code_finish(struct process *process);
