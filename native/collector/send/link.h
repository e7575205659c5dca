/* Gets the spool to the relay: connects, greets, writes, takes acknowledgements, and after any
 * failure starts again from the last of them. Nothing here waits. */
#pragma once

#include "frames.h"

extern struct link_status {
    bool has_given_up;    /* after a refusal that is final, or when descriptors have failed */
    bool was_refused;     /* at any time */
    bool is_troubled;     /* for long enough that the user has been told */
    uint64_t progress_at; /* when the relay last acknowledged something new */
    uint64_t clean_bytes; /* acknowledged since the connection last broke */
    char folder[512];     /* the relay's name for the recording; empty until it has taken it */
    char trouble[1024];   /* why the latest attempt failed; empty once there is progress */
} link_status;

/* `refill` is called whenever the spool may have gained room. */
void link_init(void (*refill)(void));

/* Does what can be done now. It does nothing before the collector's loop has run once, so that a
 * command which cannot be started leaves nothing at the relay. */
void link_advance(void);

/* The recording has ended: tries more often, and leaves the talking to the caller. */
void link_hurry(void);

void link_close(void);
