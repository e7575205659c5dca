/* `.ARM.exidx` and `.ARM.extab`, as in the Exception Handling ABI for the Arm Architecture. */
#pragma once

#include "effect.h"

/* `address` is inside a call. Code that says that it cannot be unwound is CFI_ABSENT. */
enum cfi_result exidx_find(struct ehabi_image *image, uint32_t address, struct cfi_row *row);
