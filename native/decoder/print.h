/* Events as lines of text or of JSON. */
#pragma once

#include "merge.h"
#include "quote.h"
#include "values.h"

/* As in printing.py. */
enum {
    STYLE_JSON = 1,
    STYLE_SECONDS = 2,
    STYLE_CYCLES = 4,
    STYLE_DATE = 8,
    STYLE_UTC = 16,
    STYLE_NO_DELTA = 32,
    STYLE_COLOR = 64,
};

struct printer {
    unsigned style;
    struct decoder decoder;
    struct buffer out, scratch;
    bool has_previous;
    nanoseconds previous;
    /* The start of the last second that was spelled out, and how. */
    nanoseconds second;
    char clock[32];
    size_t clock_length;
    /* Whether `previous` was shown as a time in that second, with its delta, and how far into it.
     */
    bool is_in_second;
    uint32_t within;
};

/* The `_packet` functions print the packet's context, once for each run. The result is `packet`. */
void text_packet(struct printer *printer, const struct run *run);
void text_event(struct printer *printer, const struct source *event, struct span packet);
void json_packet(struct printer *printer, const struct run *run);
void json_event(struct printer *printer, const struct source *event, struct span packet);

/* _decoder.pyi describes it. */
PyObject *print_events(PyObject *module, PyObject *args);
