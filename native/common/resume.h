/* Undoing what a stop did to a thread's system call.
 *
 * To the kernel a ptrace stop is like a signal. Most calls begin again by themselves. Some, such as
 * epoll_wait, fail with EINTR, and are made to begin again here. One that had moved some bytes
 * returns short, and the thread is sent to a finisher for the rest.
 *
 * The thread is fit to run after each step, so the tracer may be killed at any moment. */
#pragma once

#include "call.h"

enum resumed {
    RESUMED_AS_IT_WAS,
    RESUMED_AGAIN, /* its registers have changed, and its call will go on */
    RESUMED_CUT,   /* its call may have been cut short, and cannot be finished */
};

/* For a thread whose stop is not for a signal that would have broken the call off anyway. `call`
 * gets the program's own call, with a number of -1 if the thread was in none. `waited_ns` is
 * taken off the timeout of a wait that begins again. */
enum resumed resume_call(int tid, uint64_t waited_ns, struct call *call);

/* If the thread is in a finisher, makes `call` the program's own, with the total so far as its
 * result. It needs `tid`, `abi`, `pc` and `sp`. */
bool resume_unwrap(struct call *call);
