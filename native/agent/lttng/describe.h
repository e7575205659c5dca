/* Turns what a provider says of an event into a description. No state: safe anywhere. */
#pragma once

#include "abi.h"
#include "description.h"

struct draft {
    char text[MAX_LTTNG_DESCRIPTION_BYTES];
    uint64_t constants[2 * MAX_LTTNG_LABELS];
};

/* Returns false if one of the fields cannot be described. */
bool describe_event(struct draft *draft, const struct ust_event *event);

/* Without its fields, and with why it is not recorded. */
void describe_absence(struct draft *draft, const struct ust_event *event, enum absence why);

/* For a provider of which only the name can be read. */
void describe_stranger(struct draft *draft, const char *provider);
