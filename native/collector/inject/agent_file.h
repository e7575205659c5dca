/* Our own copy of the agent, and finding that very build in a process. */
#pragma once

#include "hold.h"

/* Both end the collector if the file is not there. */
const char *agent_file_path(void);
int agent_file_descriptor(void);

/* The address of its door in a process, or 0. */
uint64_t agent_file_find_door(const struct hold *hold);

/* Whether the process has an agent that is none of ours, as one of another architecture is. */
bool agent_file_is_foreign(const struct hold *hold);
