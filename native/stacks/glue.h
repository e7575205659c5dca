/* What the module's functions share. _tree.pyi describes their arguments. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdlib.h>
#include <string.h>

#include "tree.h"

#define TREE "forktail.tree"
#define RELEASED __attribute__((cleanup(PyBuffer_Release)))
#define FREED __attribute__((cleanup(free_pointer)))
#define OWNED __attribute__((cleanup(drop_reference)))

typedef PyObject *function(PyObject *module, PyObject *args);
function py_split, py_paths, py_join, py_highest; /* read.c */
function py_places, py_by_level, py_weigh;        /* measure.c */
function py_new_memo, py_rewrite;                 /* rewrite.c */

static inline void free_pointer(void *pointer_to_it) {
    void *pointer;
    memcpy(&pointer, pointer_to_it, sizeof pointer);
    free(pointer);
}

static inline void drop_reference(PyObject **object) {
    Py_XDECREF(*object);
}

static inline int as_tree(PyObject *capsule, void *tree) {
    return !!(*(struct tree **)tree = PyCapsule_GetPointer(capsule, TREE));
}

static inline size_t length(const Py_buffer *numbers) {
    return numbers->len / numbers->itemsize;
}

static inline uint64_t item(const Py_buffer *numbers, size_t index) {
    switch (numbers->itemsize) {
    case 8:
        return ((const uint64_t *)numbers->buf)[index];
    case 4:
        return ((const uint32_t *)numbers->buf)[index];
    case 2:
        return ((const uint16_t *)numbers->buf)[index];
    default:
        return ((const uint8_t *)numbers->buf)[index];
    }
}

static inline bool are_nodes(const Py_buffer *nodes, const struct tree *tree) {
    for (size_t i = 0; i < length(nodes); i++)
        if (item(nodes, i) >= tree->count) {
            PyErr_SetString(PyExc_IndexError, "there is no such node");
            return false;
        }
    return true;
}

/* Bytes for `count` numbers, to which `values` then points. */
#define NEW_COLUMN(count, values) new_column((count) * sizeof *(values), &(values))

static inline PyObject *new_column(size_t size, void *pointer_to_values) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, size);
    char *values = bytes ? PyBytes_AsString(bytes) : NULL;
    memcpy(pointer_to_values, &values, sizeof values);
    return bytes;
}
