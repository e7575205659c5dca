/* The stacks of events. Each distinct one is written once, and events refer to it by its id. */
#pragma once

#include "cursor.h"
#include "segments/log.h"

/* Takes the frames that are left in `in`, as the agent of `log` wrote them. */
uint32_t event_stack_id(struct log *log, struct cursor *in);
