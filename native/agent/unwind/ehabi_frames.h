/* ehabi.h, applied to the agent's own process. Call these under `if (FRAMES_BY_EHABI)`.
 *
 * Lock-free: safe in a signal handler, after fork and under threads. */
#pragma once

#include "modules.h"

/* `module` is NULL for generated code. Where a signal handler returns to, the row has only
 * `signal_frame`, and arch_step_signal_frame does the rest. */
enum cfi_result frames_find(const struct module *module, uintptr_t pc, bool interrupted,
                            struct cfi_row *row);

bool frames_is_in(uintptr_t return_address, uintptr_t function);
