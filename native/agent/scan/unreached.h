/* The blocks that no root leads to by pointers to their starts. */
#pragma once

#include "marker.h"

/* After the roots: tells possible, indirect and lost apart. */
void unreached_judge(struct marker *marker);
