/* Keeps LTTng's RCU from hanging a program whose tracepoints are on only for our sake.
 *
 * A thread is a "reader" while it is in a tracepoint, and LTTng waits for all readers whenever a
 * provider goes, as each does at an exit. Two kinds never finish: the threads that a fork left
 * behind, and one whose signal handler is making that exit. */
#pragma once

#include "hooks.h"

bool readers_hook(const struct libraries *libraries);

/* Call before one of our probes is connected, and before one of LTTng's own is. */
void readers_expect_ours(void);
void readers_expect_lttngs(void);
bool readers_are_ours(void); /* whether any can be */

/* Returns once no other thread is in a probe that has been disconnected. */
void readers_wait(void);

/* Fork handlers. They do nothing in a program without LTTng. */
void readers_before_fork(void);
void readers_after_fork(bool in_child);
