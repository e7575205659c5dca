/* Frames that x86 has no tables for: musl's, and on i386 the vDSO's signal trampolines. */
#pragma once

#include "objects.h"

/* `pc` is a link-time address, and a return address unless `interrupted`. */
enum cfi_result musl_find_row(struct object *object, uint64_t pc, bool interrupted,
                              struct cfi_row *row);
