/* A copy of the process does not keep shared memory as it was. So the pointers in it are first
 * saved in a private mapping, which is a root in the copy. Call with the other threads stopped. */
#pragma once

#include "elf/object.h"

struct shared_roots {
    struct range mapping; /* empty if there was no need of one */
    bool is_whole;
};

/* The program waits meanwhile, so it stops at a small part of a large amount, unless `all`. */
struct shared_roots shared_roots_save(bool swapped, bool all);
