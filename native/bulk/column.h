/* Reads a column, which is an array.array of integers of any width. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define RELEASED __attribute__((cleanup(PyBuffer_Release)))
#define FREED __attribute__((cleanup(free_pointer)))
#define OWNED __attribute__((cleanup(drop_reference)))

static inline void free_pointer(void *pointer_to_it) {
    void *pointer;
    memcpy(&pointer, pointer_to_it, sizeof pointer);
    free(pointer);
}

static inline void drop_reference(PyObject **object) {
    Py_XDECREF(*object);
}

/* Unlike "y*", this asks for the format, which says whether the numbers have a sign. */
static inline int as_column(PyObject *object, void *place) {
    Py_buffer *numbers = place;
    if (PyObject_GetBuffer(object, numbers, PyBUF_FORMAT | PyBUF_ND))
        return false;
    if (strlen(numbers->format) == 1 && strchr("bBhHiIlLqQ", *numbers->format))
        return true;
    return PyErr_Format(PyExc_TypeError, "a column must be of integers"), false;
}

static inline size_t length(const Py_buffer *numbers) {
    return numbers->len / numbers->itemsize;
}

/* A negative one is as in 64 bits: right in a sum, and too large for an index. */
static inline uint64_t item(const Py_buffer *numbers, size_t index) {
    switch (*numbers->format) {
    case 'b':
        return ((const int8_t *)numbers->buf)[index];
    case 'B':
        return ((const uint8_t *)numbers->buf)[index];
    case 'h':
        return ((const int16_t *)numbers->buf)[index];
    case 'H':
        return ((const uint16_t *)numbers->buf)[index];
    case 'i':
        return ((const int32_t *)numbers->buf)[index];
    case 'I':
        return ((const uint32_t *)numbers->buf)[index];
    case 'l':
        return ((const long *)numbers->buf)[index];
    case 'L':
        return ((const unsigned long *)numbers->buf)[index];
    default:
        return ((const uint64_t *)numbers->buf)[index];
    }
}
