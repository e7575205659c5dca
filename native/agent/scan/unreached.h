/* The blocks that no root leads to by pointers to their starts. */
#pragma once

#include "roots.h"

/* After the roots: tells possible, indirect and lost apart. */
enum cause unreached_judge(const struct roots *roots);
