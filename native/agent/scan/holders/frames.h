/* The frames of the living threads, as roots. */
#pragma once

#include "graph.h"

/* It ends its own rounds. */
void frames_add(struct graph *graph);
