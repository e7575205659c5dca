/* Runs a plan's nodes over a packet and makes Python values. */
#pragma once

#include "plan.h"

#include "cursor.h"

/* What bad bytes can cause. forktail/ctf/damage.py has the words for each, in this order. */
enum fault {
    FAULT_NONE,
    FAULT_OVERRUN,
    FAULT_LENGTH,
    FAULT_TAG,
    FAULT_EMPTY,
    FAULT_EVENT_ID,
    FAULT_ZEROED,
    FAULT_TIME,
};

/* The module's state. */
struct types {
    PyTypeObject *event, *enum_value;
    PyObject *array;
};

struct decoder {
    const struct types *types;
    struct cursor cursor;
    uint64_t *registers;
    uint64_t clock, event_id;
    bool clock_was_read;
    bool packed;
    uint64_t event_start, empty_values;
    /* If set, gets {role: (value, first bit, bits)} for each field that has a role. */
    PyObject *marks;
    enum fault fault;
    PyObject *fault_field; /* borrowed; NULL if the fault is in no field */
};

/* Adds the members of `scope` to the dict `values`, or steps over them if that is NULL. A NULL
 * scope has no members. False means a fault if `decoder->fault` is set, else an exception. */
bool decode_scope(struct decoder *decoder, const struct node *scope, PyObject *values);

static inline bool decoder_fail(struct decoder *decoder, enum fault fault) {
    decoder->fault = fault;
    return false;
}

/* Makes a struct sequence. Takes over `items` even when it fails, as it does if one is NULL. */
PyObject *record_new(PyTypeObject *type, PyObject **items, size_t count);
