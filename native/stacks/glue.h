/* What the module's functions share. _tree.pyi describes their arguments. */
#pragma once

#include "../bulk/column.h"
#include "tree.h"

#define TREE "forktail.tree"

typedef PyObject *function(PyObject *module, PyObject *args);
function py_split, py_paths, py_join, py_highest; /* read.c */
function py_places, py_by_level, py_weigh;        /* measure.c */
function py_new_memo, py_rewrite;                 /* rewrite.c */

static inline int as_tree(PyObject *capsule, void *tree) {
    return !!(*(struct tree **)tree = PyCapsule_GetPointer(capsule, TREE));
}

static inline bool are_labels(const Py_buffer *labels) {
    for (size_t i = 0, count = length(labels); i < count; i++)
        if (item(labels, i) > UINT32_MAX)
            return PyErr_Format(PyExc_OverflowError, "a label does not fit in 32 bits"), false;
    return true;
}

static inline bool are_nodes(const Py_buffer *nodes, const struct tree *tree) {
    for (size_t i = 0, count = length(nodes); i < count; i++)
        if (item(nodes, i) >= tree->count)
            return PyErr_Format(PyExc_IndexError, "there is no such node"), false;
    return true;
}

/* For a loop that calls Python, which could change the column once it has been checked. */
static inline uint32_t *copy_nodes(const Py_buffer *nodes, const struct tree *tree) {
    if (!are_nodes(nodes, tree))
        return NULL;
    size_t count = length(nodes);
    uint32_t *copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = item(nodes, i);
    return copy ? copy : (PyErr_NoMemory(), NULL);
}

/* Bytes for `count` numbers, to which `values` then points. */
#define NEW_COLUMN(count, values) new_column(count, sizeof *(values), &(values))

static inline PyObject *new_column(uint64_t count, size_t width, void *pointer_to_values) {
    PyObject *bytes = count > PY_SSIZE_T_MAX / width
                          ? PyErr_NoMemory()
                          : PyBytes_FromStringAndSize(NULL, count * width);
    char *values = bytes ? PyBytes_AsString(bytes) : NULL;
    memcpy(pointer_to_values, &values, sizeof values);
    return bytes;
}
