/* Opens TCP connections to the relay, and never waits. A name is looked up in a thread, since libc
 * has no other way to do it without blocking. */
#pragma once

#include "base/support.h"

enum dialled {
    DIAL_CONNECTING, /* `*fd` is the caller's, and becomes writable when there is an outcome */
    DIAL_LOOKING_UP, /* call again soon */
    DIAL_FAILED,     /* `*cause` says why */
};

/* Each call takes the next of the relay's addresses. */
enum dialled dial(int *fd, const char **cause);

/* Whether some address has not been tried in this round, so that there is no call for a pause. */
bool dial_has_more(void);

/* The address that was dialled last is the relay's, and is to be tried first from now on. */
void dial_succeeded(void);
