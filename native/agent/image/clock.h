/* The recording's clock is CLOCK_MONOTONIC as the kernel's perf events have it, outside any time
 * namespace. Safe in a signal handler, after fork, in a vfork child and under threads. */
#pragma once

#include "compiler.h"

/* The time, or 0 if a seccomp filter hides it. */
uint64_t clock_stamp(void);

/* How far the process's own clock was ahead at the last stamp, modulo 2^64. */
extern HIDDEN uint64_t clock_offset;
