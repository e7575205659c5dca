/* What keeps the reachable blocks alive: bytes by root and by site. It never changes a verdict. */
#pragma once

#include "budget.h"
#include "graph.h"

struct holders {
    struct graph graph;
    struct array roots, rows; /* as in the log */
    struct table row_numbers;
    enum cause cause;
};

/* Call inside memory_guarded, while the blocks have their final marks. `holders` starts zeroed. */
void holders_find(struct holders *holders, const struct roots *roots, enum holders_moment moment);

/* Writes them to the log, or else why they are not known. */
void holders_publish(const struct holders *holders, uint32_t serial);

void holders_deinit(struct holders *holders);
