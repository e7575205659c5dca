/* Calling on the agent of a process, through its door. */
#pragma once

#include "filters.h"

struct visit {
    struct hold hold;
    struct filters filters;
    uint64_t door_address; /* 0 if our agent is not there */
    struct door door;
    bool has_filters;
};

/* Stops nothing. Whatever the result, call visit_deinit. */
enum cause visit_init(struct visit *visit, pid_t pid);
void visit_deinit(struct visit *visit);

/* Looks for the door again. Returns whether the agent is there and ready. */
bool visit_find_door(struct visit *visit);

/* Call before any thread is stopped. It costs a look at each. */
void visit_count_filters(struct visit *visit);

/* Makes one call, with the threads that are held, and leaves them so. The answer is in `call`. */
enum cause knock(struct visit *visit, struct door_call *call, const void *payload);
