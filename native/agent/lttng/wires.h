/* A wire leads from one provider's probe for an event to the tracepoint that records it.
 *
 * Events pass along it in a signal handler, after fork and under threads. These functions are only
 * for where a provider registers or unregisters. */
#pragma once

#include "abi.h"
#include "forktail.h"

/* `owner` names the provider to wires_remove. Returns false if LTTng refuses the probe. */
bool wire_add(const struct ust_event *event, const struct forktail_site_1 *site, const void *owner);

/* Returns once no thread is in one of the provider's probes. */
void wires_remove(const void *owner);
