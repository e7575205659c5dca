/* The unwinder that tracks every register and caches nothing. It probes each page before it reads.
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "arch/stubs.h"
#include "rules.h"
#include "segment.h"

struct unwinder {
    struct word_reader memory;
    uintptr_t good_page;
    struct registers registers;
    uintptr_t function; /* the one that the last step left, as frames_find gives it */
    enum stack_end end; /* why the last step failed */
    bool follows_go;    /* whether to go on from C to the goroutine that has called it */
    bool bare_root;     /* it was at a root that no table declares, such as a coroutine's */
};

void unwinder_init(struct unwinder *unwinder);

/* Starts at the function that says this. */
#define UNWINDER_START(unwinder) (unwinder_init(unwinder), arch_capture(&(unwinder)->registers))

/* Describes the current frame in `rule`, and moves to its caller if there is one. */
bool unwinder_step(struct unwinder *unwinder, struct rule *rule);

/* Whether the last step was out of `function`, which must be a short one without branches. */
bool unwinder_has_left(const struct unwinder *unwinder, const void *function);
