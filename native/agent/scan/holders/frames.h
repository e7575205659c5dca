/* The frames of the living threads, as roots. */
#pragma once

#include "graph.h"

void frames_add(struct graph *graph);
