/* Spares a program the wait for a session daemon that is stopped.
 *
 * The kernel accepts connections on its behalf, so LTTng waits 3 s for an answer before `main`.
 * Refused instead, it goes on at once, and tries again every 5 s. */
#pragma once

#include "hooks.h"

void daemon_hook(const struct libraries *libraries);
