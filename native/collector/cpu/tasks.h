/* The kernel's account of the tree: forks, execs, names, mappings and exits. It is the witness for
 * processes that the agent never entered. */
#pragma once

#include "perf/rings.h"

extern const struct ring_reader task_reader;

/* For the CPU time that a thread reports as it exits. */
extern const struct ring_reader exit_reader;
