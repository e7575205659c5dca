/* Turns a Python event's fields into the words that the agent takes. Python is asked only about a
 * new shape, and about a value that is not of a plain type. tracing/portable.py does the same
 * slowly.
 *
 * It keeps no state, so it is safe under threads, after fork, and when a `__str__` fires events. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <string.h>

#include "forktail.h"

#define MAX_FIELDS 32

/* In the order of TYPES in values.py. From TEXT on, a value is a run, and is given as bytes. */
enum type { BOOLEAN, SIGNED, UNSIGNED, REAL, TEXT, BYTES, INTEGERS, REALS, TYPES };

struct event {
    Py_ssize_t count;
    PyObject *values[MAX_FIELDS]; /* owned; a run's is replaced by the bytes that it points into */
    uint64_t words[2 * MAX_FIELDS], *end;
};

struct open_span {
    struct forktail_site_1 site;
    uint64_t began;
};

/* Takes over the reference to `bytes`. These functions return the type, or -1 with an exception. */
static int add_run(struct event *event, PyObject **value, enum type type, PyObject *bytes) {
    char *items;
    Py_ssize_t size;
    PyObject *old = *value;
    *value = bytes;
    Py_DECREF(old);
    if (PyBytes_AsStringAndSize(bytes, &items, &size))
        return -1;
    *event->end++ = (uintptr_t)items;
    *event->end++ = type >= INTEGERS ? size / sizeof(uint64_t) : (size_t)size;
    return type;
}

static int add_word(struct event *event, enum type type, uint64_t word) {
    *event->end++ = word;
    return type;
}

static int add_encoded(struct event *event, PyObject **value, PyObject *encode) {
    PyObject *pair = PyObject_CallFunctionObjArgs(encode, *value, NULL), *payload;
    int type;
    if (!pair || !PyArg_ParseTuple(pair, "iO", &type, &payload))
        type = -1;
    else if (type >= TEXT)
        type = add_run(event, value, type, Py_NewRef(payload));
    else if (type == REAL)
        add_word(event, type, forktail_f64_(PyFloat_AsDouble(payload)));
    else
        add_word(event, type, PyLong_AsUnsignedLongLongMask(payload));
    Py_XDECREF(pair);
    return PyErr_Occurred() ? -1 : type;
}

/* Returns NULL, with no exception, if the text needs escapes. PyUnicode_AsUTF8AndSize would leave a
 * copy attached to the program's string. */
static PyObject *plain_text(PyObject *value) {
    PyObject *bytes = PyUnicode_AsUTF8String(value);
    if (!bytes)
        PyErr_Clear();
    else if (strlen(PyBytes_AsString(bytes)) != (size_t)PyBytes_Size(bytes))
        Py_CLEAR(bytes);
    return bytes;
}

/* The same, unless all are floats, or all are ints that fit. */
static PyObject *plain_items(PyObject *list, enum type *type) {
    Py_ssize_t count = PyList_Size(list);
    *type = count && PyFloat_CheckExact(PyList_GetItem(list, 0)) ? REALS : INTEGERS;
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, count * sizeof(uint64_t));
    char *out = bytes ? PyBytes_AsString(bytes) : NULL;
    for (Py_ssize_t i = 0; bytes && i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        int is_odd = !Py_IS_TYPE(item, *type == REALS ? &PyFloat_Type : &PyLong_Type);
        uint64_t word = is_odd           ? 0
                        : *type == REALS ? forktail_f64_(PyFloat_AsDouble(item))
                                         : (uint64_t)PyLong_AsLongLongAndOverflow(item, &is_odd);
        memcpy(out + i * sizeof word, &word, sizeof word);
        if (is_odd)
            Py_CLEAR(bytes);
    }
    if (!out)
        PyErr_Clear();
    return bytes;
}

static int add_value(struct event *event, PyObject **place, PyObject *encode) {
    PyObject *value = *place, *bytes = NULL;
    enum type type = TEXT;
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
        int overflow;
        long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (!overflow)
            return add_word(event, PyBool_Check(value) ? BOOLEAN : SIGNED, number);
    } else if (PyFloat_CheckExact(value)) {
        return add_word(event, REAL, forktail_f64_(PyFloat_AsDouble(value)));
    } else if (PyUnicode_CheckExact(value)) {
        bytes = plain_text(value);
    } else if (PyBytes_CheckExact(value)) {
        return add_run(event, place, BYTES, Py_NewRef(value));
    } else if (PyList_CheckExact(value)) {
        bytes = plain_items(value, &type);
    } else if (value == Py_None) {
        *event->end++ = (uintptr_t)"None";
        return add_word(event, TEXT, 4);
    }
    return bytes ? add_run(event, place, type, bytes) : add_encoded(event, place, encode);
}

/* Returns the shape's key: each field's name and type in turn. All of the dict is read before any
 * of the program's code can run. */
static PyObject *take_fields(struct event *event, PyObject *fields, PyObject *encode) {
    PyObject *names[MAX_FIELDS], *name, *value;
    for (Py_ssize_t at = 0; event->count < MAX_FIELDS && PyDict_Next(fields, &at, &name, &value);) {
        names[event->count] = Py_NewRef(name);
        event->values[event->count++] = Py_NewRef(value);
    }
    int types[MAX_FIELDS];
    bool is_whole = true;
    for (Py_ssize_t i = 0; is_whole && i < event->count; i++)
        is_whole = (types[i] = add_value(event, &event->values[i], encode)) >= 0;
    PyObject *key = is_whole ? PyTuple_New(2 * event->count) : NULL;
    for (Py_ssize_t i = 0; i < event->count; i++) {
        if (key) {
            PyTuple_SetItem(key, 2 * i, names[i]);
            PyTuple_SetItem(key, 2 * i + 1,
                            PyLong_FromLong(types[i])); /* small ones always exist */
        } else {
            Py_DECREF(names[i]);
        }
    }
    return key;
}

/* The arguments are the shapes, the encoder and the fields. A shape is a site's bytes. */
static bool emit(PyObject *const *arguments, Py_ssize_t count, struct open_span *span) {
    if (count != 3 || !PyDict_Check(arguments[2])) {
        PyErr_SetString(PyExc_TypeError, "expected shapes, an encoder and a dict");
        return false;
    }
    struct event event;
    event.count = 0;
    event.end = event.words;
    PyObject *key = take_fields(&event, arguments[2], arguments[1]);
    PyObject *shape = key ? PyDict_GetItemWithError(arguments[0], key) : NULL;
    if (key && !PyErr_Occurred())
        shape = shape ? Py_NewRef(shape) : PyObject_GetItem(arguments[0], key);
    const char *site = shape ? PyBytes_AsString(shape) : NULL;
    *span = (struct open_span){0};
    if (site && (size_t)PyBytes_Size(shape) == sizeof span->site)
        memcpy(&span->site, site, sizeof span->site);
    if (span->site.on) /* or else the agent had no room for it */
        span->began = span->site.emit(span->site.handle, event.words);
    Py_XDECREF(shape);
    Py_XDECREF(key);
    for (Py_ssize_t i = 0; i < event.count; i++)
        Py_DECREF(event.values[i]);
    return site;
}

static PyObject *fire(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    return emit(arguments, count, &(struct open_span){0}) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *end(PyObject *state, PyObject *nothing) {
    (void)nothing;
    struct open_span span;
    memcpy(&span, PyBytes_AsString(state), sizeof span);
    if (span.site.on)
        span.site.end(span.site.handle, span.began);
    return Py_NewRef(Py_None);
}

static PyObject *begin(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    static PyMethodDef ending = {"end", end, METH_NOARGS, NULL};
    struct open_span span;
    if (!emit(arguments, count, &span))
        return NULL;
    PyObject *state = PyBytes_FromStringAndSize((const char *)&span, sizeof span);
    PyObject *function = state ? PyCFunction_New(&ending, state) : NULL;
    Py_XDECREF(state);
    return function;
}

static PyMethodDef methods[] = {
    {"fire", (PyCFunction)(void (*)(void))fire, METH_FASTCALL, "Writes an event."},
    {"begin", (PyCFunction)(void (*)(void))begin, METH_FASTCALL, "Returns what ends the span."},
    {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_emitter", .m_methods = methods};

PyMODINIT_FUNC PyInit__emitter(void) {
    return PyModuleDef_Init(&definition);
}
