/* A copy of the process does not keep shared memory as it was. So the pointers in it are first
 * saved in a private mapping, which is a root in the copy. Call with the other threads stopped. */
#pragma once

#include "elf/object.h"

/* Returns the mapping, which is empty if there was no need of one. */
struct range shared_roots_save(bool swapped);
