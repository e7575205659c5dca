/* Events and fields as Python values. */
#pragma once

#include "merge.h"
#include "values.h"

#define ARRAY_CODES "BHIQbhiq"

/* The module's state. */
struct types {
    PyTypeObject *event, *enum_value;
    PyObject *zeros[sizeof ARRAY_CODES - 1]; /* arrays of one item */
};

struct maker {
    const struct types *types;
    struct decoder decoder;
    struct buffer scratch;
    int packed; /* KIND_NUMBERS becomes array.array */
};

/* A new reference to the field at the cursor, or NULL with an exception set. */
PyObject *make_value(struct maker *maker, const struct node *node);
PyObject *make_string(struct span text);

/* _decoder.pyi describes these two. */
PyObject *start_merge(PyObject *module, PyObject *args);
PyObject *take_events(PyObject *module, PyObject *args);
