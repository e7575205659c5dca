/* Knowing when the command, and then the last of its descendants, has ended. */
#pragma once

#include "base/support.h"

struct waiting {
    uint64_t command_ended_at; /* 0 while it runs */
    int status;                /* as a shell would give it */
    bool descendants_alive;
    bool loses_orphans; /* so one may be alive that has yet to tell us */
};

void waiting_init(pid_t command);

/* Reaps whatever has ended. Statuses go into the trace while `recording`. */
const struct waiting *waiting_poll(bool recording);
