/* What the unwinders ask of an architecture, whose arch/ARCH/unwind/frames.c answers.
 *
 * Lock-free: safe in a signal handler, after fork and under threads. */
#pragma once

#include "modules.h"
#include "rules.h"

/* `pc` is a return address, unless `interrupted`. `module` is NULL for generated code. The row's
 * `function` is its start where the tables give that, and otherwise a place in it. */
enum cfi_result frames_find(const struct module *module, uintptr_t pc, bool interrupted,
                            struct cfi_row *row);

/* For a return address that has no row. */
enum rule_kind frames_guess(const struct module *module, uintptr_t ra, struct rule *rule);

/* Whether a row's `function` stands for the one that begins at `start`. */
bool frames_is_in(uintptr_t function, uintptr_t start);
