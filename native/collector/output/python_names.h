/* The Python functions that stacks pass through, and the interpreters that run them. Each is
 * written once for the whole recording. */
#pragma once

#include "base/support.h"
#include "python.h"

/* An id from 1 up. */
uint32_t python_function_id(const char *file, const char *name, int32_t first_line);

/* A location id. `line` is 0 if there is none. */
uint32_t python_location(uint32_t function, uint32_t line);

/* Says that a binary is an interpreter, and why its frames cannot be read, if so. */
void python_tell_interpreter(uint32_t binary, uint32_t version, enum python_problem problem);
