/* Decodes the events of a packet, a batch at a time. */
#pragma once

#include "fields.h"

/* What all events of a batch share. The objects are borrowed. */
struct batch {
    const struct plan *plan;
    const struct node *header, *context;
    PyObject *classes; /* {id: (name, context, payload, wanted)} */
    uint64_t default_id;
    PyObject *origin; /* the clock's zero in cycles from the epoch; None with no clock */
    PyObject *scale;  /* (multiplier, divisor) from cycles to nanoseconds; None for 1 GHz */
    PyObject *stream, *packet_context;
    /* With no checksum to vouch for the bytes, an event must at least look possible. */
    bool unverified;
    uint64_t earliest, latest;
    PyObject *fault_event; /* out: the name of the event with the fault, if that is known */
};

/* Decodes up to `limit` events and appends the wanted ones to the list `events`. Fails as
 * `decode_scope` does; after a fault, the cursor and the clock are as before the bad event. */
bool decode_events(struct decoder *decoder, struct batch *batch, size_t limit, PyObject *events);
