#include "events.h"

#define ZERO_RUN_BYTES 32

static PyObject *time_ns(const struct batch *batch, uint64_t clock) {
    if (batch->origin == Py_None)
        return Py_NewRef(Py_None);
    PyObject *cycles = PyLong_FromUnsignedLongLong(clock);
    PyObject *time = cycles ? PyNumber_Add(batch->origin, cycles) : NULL;
    Py_XDECREF(cycles);
    if (!time || batch->scale == Py_None)
        return time;
    PyObject *product = PyNumber_Multiply(time, PyTuple_GetItem(batch->scale, 0));
    Py_DECREF(time);
    time = product ? PyNumber_FloorDivide(product, PyTuple_GetItem(batch->scale, 1)) : NULL;
    Py_XDECREF(product);
    return time;
}

static bool starts_with_zeros(struct cursor cursor) {
    static const char zeros[ZERO_RUN_BYTES];
    const char *bytes = cursor_align(&cursor, 8) ? cursor_items(&cursor, sizeof zeros, 1) : NULL;
    return bytes && memcmp(bytes, zeros, sizeof zeros) == 0;
}

static bool decode_header(struct decoder *decoder, const struct batch *batch) {
    struct cursor start = decoder->cursor;
    bool clock_was_running = decoder->clock != 0;
    decoder->event_id = batch->default_id;
    decoder->clock_was_read = false;
    if (!decode_scope(decoder, batch->header, NULL))
        return false;
    if (!batch->unverified || !decoder->clock_was_read)
        return true;
    /* Zeros decode well, as event 0 at a time when the clock has just wrapped. */
    if (clock_was_running && starts_with_zeros(start))
        return decoder_fail(decoder, FAULT_ZEROED);
    if (decoder->clock < batch->earliest || decoder->clock > batch->latest)
        return decoder_fail(decoder, FAULT_TIME);
    return true;
}

static PyObject *find_class(struct decoder *decoder, const struct batch *batch) {
    PyObject *id = PyLong_FromUnsignedLongLong(decoder->event_id);
    PyObject *class = id ? PyDict_GetItemWithError(batch->classes, id) : NULL;
    Py_XDECREF(id);
    if (!class && !PyErr_Occurred())
        decoder_fail(decoder, FAULT_EVENT_ID);
    if (class && (!PyTuple_Check(class) || PyTuple_Size(class) != 4))
        return PyErr_Format(PyExc_TypeError, "an event class is a tuple of four");
    return class;
}

static bool decode_event(struct decoder *decoder, struct batch *batch, PyObject *events) {
    const struct node *own_context, *payload;
    decoder->event_start = decoder->cursor.position;
    decoder->empty_values = 0;
    batch->fault_event = NULL;
    PyObject *class = decode_header(decoder, batch) ? find_class(decoder, batch) : NULL;
    if (!class || plan_scope(batch->plan, PyTuple_GetItem(class, 1), &own_context) < 0 ||
        plan_scope(batch->plan, PyTuple_GetItem(class, 2), &payload) < 0)
        return false;
    PyObject *name = batch->fault_event = PyTuple_GetItem(class, 0);
    bool wanted = PyTuple_GetItem(class, 3) == Py_True;

    PyObject *context = wanted ? PyDict_Copy(batch->packet_context) : NULL;
    PyObject *fields = context ? PyDict_New() : NULL;
    bool ok = (!wanted || fields) && decode_scope(decoder, batch->context, context) &&
              decode_scope(decoder, own_context, context) && decode_scope(decoder, payload, fields);
    if (ok && decoder->cursor.position == decoder->event_start)
        ok = decoder_fail(decoder, FAULT_EMPTY);
    if (!ok || !wanted) {
        Py_XDECREF(context);
        Py_XDECREF(fields);
        return ok;
    }
    PyObject *items[] = {Py_NewRef(name), time_ns(batch, decoder->clock), fields, context,
                         Py_NewRef(batch->stream)};
    PyObject *event = record_new(decoder->types->event, items, 5);
    ok = event && PyList_Append(events, event) == 0;
    Py_XDECREF(event);
    return ok;
}

bool decode_events(struct decoder *decoder, struct batch *batch, size_t limit, PyObject *events) {
    for (; limit && cursor_left(&decoder->cursor); limit--) {
        uint64_t clock = decoder->clock;
        if (!decode_event(decoder, batch, events)) {
            decoder->cursor.position = decoder->event_start;
            decoder->clock = clock;
            return false;
        }
    }
    return true;
}
