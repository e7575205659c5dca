/* Which function of another file a call instruction leads to, through its GOT slot. Each
 * architecture reads its own code. Safe in a signal handler, after fork and under threads. */
#pragma once

#include "base/sys.h"

/* The slot that the call before `ra` goes through, or 0 if it is no such call or cannot be read. */
uintptr_t imports_slot_called(uintptr_t ra);

/* For up to a page. */
static inline bool imports_can_read(uintptr_t address, size_t size) {
    return sys_readable(ALIGN_DOWN(address, 8)) && sys_readable(ALIGN_DOWN(address + size - 1, 8));
}
