/* Frames that x86 has no tables for: musl's, and on i386 the vDSO's signal trampolines. */
#pragma once

#include "objects.h"

/* `pc` is a link-time address, and a return address unless `interrupted`. */
enum cfi_result code_find_row(struct object *object, uint64_t pc, bool interrupted,
                              struct cfi_row *row);

/* i386 glibc's memcpy and its like push registers that their tables do not mention. Where a row
 * for an interrupted pc says that there is no frame, this believes the code instead. */
void code_correct_leaf(const struct object *object, uint64_t pc, struct cfi_row *row);
