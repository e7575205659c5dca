/* The roots that last: the modules' data, each thread's TLS, and the program's own mappings. */
#pragma once

#include "graph.h"

void variables_add(struct graph *graph);

/* Of the modules' data, whether in use or not. */
uint64_t variables_bytes(void);

/* It leaves out the late ones if a stopped thread may have unmapped one that is still listed. */
const struct link_map *variables_next_object(const struct link_map *object);
