/* Says what a crash was: the thread's stack, the address and what it is, and the other threads.
 *
 * One caller at a time, with signals blocked and much stack. */
#pragma once

#include "signals/actions.h"
#include "world/world.h"

struct crash {
    const siginfo_t *info;
    const ucontext_t *context;
};

/* `crash` is a struct crash. `cause` says why the other threads are not stopped, if so. */
void crash_report(const struct world *world, enum cause cause, void *crash);

/* For the handler of a SIGABRT: reports a crash if abort has raised it. Safe under threads. */
void crash_report_if_aborting(void *unused);

/* Whether the signal came as the thread left a system call. Safe anywhere. */
bool crash_left_call(const ucontext_t *context);
