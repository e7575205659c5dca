/* The roots that last: the modules' data, each thread's TLS, and the program's own mappings. */
#pragma once

#include "graph.h"

void variables_add(struct graph *graph);
