/* The first instructions of a function that the agent has detoured run somewhere else. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The place in the function that `pc` stands for, or else `pc`. */
uint64_t moved_code_origin(pid_t tid, uint64_t pc);
