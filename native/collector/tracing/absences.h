/* Tells of LTTng-UST's events that are wanted, but to which the agent has connected no probe. */
#pragma once

#include "segments/log.h"
#include "types.h"

/* Each is told of once, for the first process that has it. */
void absence_report(const struct log *log, struct type *type, bool is_wanted);
