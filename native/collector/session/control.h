/* The socket by which `forktail control` reaches a recording in progress. It is in the recording's
 * folder, which only its owner may enter. A request is one message, and so is its answer:
 *
 *   enable GLOB, disable GLOB   "ok", or "unmatched" if no tracepoint so far has such a name
 *   snapshot, stop              "ok", once the recording has it
 *   anything                    "error CAUSE" */
#pragma once

#include "base/support.h"

/* Recording goes on without it, on a file system that has no sockets. */
void control_open(void);

bool control_wants_stop(void);

/* Call when the recording is whole. */
void control_close(void);

/* Answers those who wait for a scan, once it is over. */
void control_poll(void);
