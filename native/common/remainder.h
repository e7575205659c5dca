/* What is left to do of a call that has returned less than it was asked for.
 *
 * A stop may catch a call that was short for reasons of its own, and cannot tell. So a remainder is
 * planned only where the call would have waited for more, and then it ends as that call would have:
 * at the end of the input, at an error or at a timeout. */
#pragma once

#include "call.h"
#include "finisher.h"

struct remainder {
    uintptr_t address;        /* where the job is to lie */
    uintptr_t job[JOB_WORDS]; /* from JOB_WANTED to the end of JOB_NEXT, and what those need */
    size_t first_word;        /* of those that are used */
    struct call first;
};

enum rest {
    REST_NONE,
    REST_PLANNED,
    REST_ALL, /* the call has changed nothing, and is to be made again */
    REST_IMPOSSIBLE,
};

/* `rest` starts with only its address set. */
enum rest remainder_plan(struct remainder *rest, const struct call *call);

/* For a wait that has failed with EINTR after `waited_ns`: the same with less of its timeout. */
bool remainder_plan_wait(struct remainder *rest, const struct call *call, uint64_t waited_ns);
