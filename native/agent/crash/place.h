/* What the address of a fault is. The callers of crash.h may call it. */
#pragma once

#include "arch.h"
#include "errors.h"

/* Fills in the place from the signal, the code and the address. `at` are the thread's registers. */
void place_describe(struct error_facts *facts, const struct registers *at);
