/* The collector leaves its job, to outlive a signal to it. So the process that the user started
 * stays behind to be, for its shell, the command itself: it passes signals on, stops when the
 * command does, and exits with its status. */
#pragma once

#include "words.h"

/* Returns only in the collector, with what that needs to know added to the plan. */
void standin_split(struct words *plan, const char *folder);
