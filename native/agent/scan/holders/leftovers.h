/* The roots that have no name. They get the blocks that no other leads to. */
#pragma once

#include "graph.h"

enum cause leftovers_add(struct graph *graph, const struct roots *roots);
