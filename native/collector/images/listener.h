/* The sockets through which agents hand over their segments. */
#pragma once

#include "base/support.h"

struct listener_address {
    char path[64];  /* and, after a NUL, the abstract name */
    uint64_t token; /* any user may connect, as children change theirs; only the tree knows this */
};

void listener_choose_address(struct listener_address *address);
void listener_open(const struct listener_address *address);

/* Listens in the network namespace of `pid` too, if it is another and we may. */
void listener_reach(pid_t pid);

void listener_remove_path(void);

/* Takes in whatever has been sent. */
void listener_poll(void);

void listener_note_rules_changed(void);

/* Takes in whatever has been sent, then stops listening. */
void listener_close(void);
