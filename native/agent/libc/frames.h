/* Rows for those of libc's functions that its tables leave out. Safe anywhere. */
#pragma once

#include "cfi.h"
#include "elf/object.h"

/* `pc` is a return address, unless `interrupted`. Finds nothing in any other object than libc. */
enum cfi_result libc_find_row(const struct link_map *object, uintptr_t pc, bool interrupted,
                              struct cfi_row *row);
