/* The recording's --filter options. Agents apply them to their own events, and the collector to
 * those of probes. */
#pragma once

#include <stdio.h>

#include "filter.h"
#include "types.h"

/* Ends the collector if the text has a mistake. */
void filters_add(const char *text);

/* Adds them to an agent's configuration. */
void filters_configure(FILE *out);

/* Puts them in the recording. */
void filters_write(void);

/* Call for a type that is switched on. It records once whether each filter fits the type, so that
 * a reader can tell of one that fits nothing. */
void filters_note(const struct type *type);

/* NULL if none is for this type. */
struct filter *filters_bind(const struct type *type);
