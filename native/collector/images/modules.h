/* Finds the file of each library that an agent's stacks pass through. */
#pragma once

#include "base/support.h"
#include "segment.h"

/* Returns its binary's id. The path in `module` may change. */
uint32_t module_binary(pid_t pid, struct module_record *module);
