/* The tracepoints that a program has reached. Each call site asks once, and is given a switch and
 * the functions to call. They are never forgotten, and nothing here points into the program, so a
 * library may be unloaded.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "chunks.h"
#include "description.h"
#include "filtering.h"
#include "forktail.h"

struct tracepoint {
    struct description description;
    uint32_t number;
    const uint8_t *on;
    struct tracepoint_record *record; /* NULL if the segment had no room */

    struct tracepoint *next, *same_bucket;
    uint64_t hash;
    size_t size;
    const struct filter *filter;
    bool needs_care;      /* it has runs or a filter */
    uint64_t constants[]; /* and then the description's text: `size` bytes in all */
};

/* Whether LTTng-UST's providers are hooked. If it is loaded and they are not, that is a gap. */
extern HIDDEN bool tracepoints_reach_lttng;

/* Sets or clears that gap. Call with a segment, while nothing can be unloaded: with no other thread
 * running, or from a destructor at the exit. */
void tracepoints_look_for_lttng(void);

bool tracepoints_are_recorded(void);

/* Whether a tracepoint of that description would be on. Only while they are recorded. */
bool tracepoints_want(const char *description);

/* Returns false if the site will never be recorded. */
bool tracepoints_answer(const struct forktail_question_1 *question);

/* Call once the image has a segment, after an exec or in a fork child. */
void tracepoints_begin_image(void);

/* An RTLD_DEEPBIND library asks libc itself, so libc's symbol must lead to the agent. */
void tracepoints_prepare_for_deepbind(void);

/* Call in a fork child that is not recorded. */
void tracepoints_switch_off(void);

/* Call in a fork child at once, or its switches would stay its parent's. */
void tracepoints_after_fork(void);
