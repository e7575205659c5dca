/* Connects probes to their call sites through LTTng's own table, so that a session's probes and
 * ours stand side by side. The table's entries come from memory of ours, not from the program's
 * heap.
 *
 * These take LTTng's mutex: call them only where a provider registers or unregisters. */
#pragma once

#include "abi.h"
#include "hooks.h"

bool connections_hook(const struct libraries *libraries);

/* Fails if a probe of that name has other arguments. */
bool connection_make(const struct ust_event *event, struct ust_listener *listener);

/* Threads may be in the probe until readers_wait. */
void connection_break(const struct ust_event *event, struct ust_listener *listener);
