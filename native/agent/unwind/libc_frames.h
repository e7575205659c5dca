/* Frames that x86 has no tables for: musl's, and on i386 the vDSO's signal trampolines. Their code
 * is read instead. Safe anywhere. */
#pragma once

#include "cfi.h"
#include "elf/object.h"

/* `pc` is a return address, unless `interrupted`. */
enum cfi_result libc_find_row(const struct link_map *object, uintptr_t pc, bool interrupted,
                              struct cfi_row *row);
