/* Puts Python's frames among those that the full unwinder gives. It is for stacks that are seldom
 * taken, in a process that may be ruined, so it probes all that it reads.
 *
 * Safe in a signal handler, after fork and under threads. It needs much stack. */
#pragma once

#include "chain.h"
#include "unwind/full.h"

struct weaver {
    struct unwinder unwinder;
    bool is_own;
    bool has_looked, has_more, has_pending;
    uint64_t pending; /* a native frame, which comes after the links that lie below `until` */
    uintptr_t until;
    struct chain *chain;
    size_t next;
    struct spare_chain *spare;
};

/* Set its unwinder's registers next. Unless the stack `is_own`, all other threads must be stopped.
 */
void weaver_init(struct weaver *weaver, bool is_own);
void weaver_deinit(struct weaver *weaver);

/* The next frame outwards, as in site_record, which may be FRAME_HIDDEN. False at the end. */
bool weaver_next(struct weaver *weaver, uint64_t *frame);

/* Once it has come to the end. */
enum stack_end weaver_ending(const struct weaver *weaver);
