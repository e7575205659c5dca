/* Reads the process's own memory where a pointer may lead anywhere, by asking the kernel about each
 * page first. Safe in a signal handler, after fork and under threads, unless another thread unmaps
 * what is being read. */
#pragma once

#include "python.h"

struct probing {
    struct python_memory memory;
    uintptr_t good_pages[32];
};

void probing_init(struct probing *probing);
