/* One run of the collector, followed through the lines that it reports. Those that are for the user
 * are said as they come. */
#pragma once

#include "request.h"

extern struct session {
    const char *folder;
    bool has_started, has_finished;
    pid_t command, collector; /* 0 if there is none, or not yet */
    int status;               /* the command's, or -1 */
} session;

/* Takes what one read gives. Returns false at the end. It exits if recording could not start. */
bool session_read(int fd);
