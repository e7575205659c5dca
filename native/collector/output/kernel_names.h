/* Only this machine knows its kernel's symbols. So those that a streamed recording needs go with
 * it, as lines of /proc/kallsyms, in the place of a copy of the binary "[kernel]". */
#pragma once

#include "base/support.h"

void kernel_names_want(uint64_t address);
void kernel_names_send(uint32_t binary);
