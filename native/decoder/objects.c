#include "objects.h"

#define CAPSULE "forktail.ctf._decoder.merge"

/* Makes a struct sequence. Takes over `items` even when it fails, as it does if one is NULL. */
static PyObject *make_record(PyTypeObject *type, PyObject **items, size_t count) {
    bool whole = true;
    for (size_t i = 0; i < count; i++)
        whole = whole && items[i];
    PyObject *record = whole ? PyStructSequence_New(type) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (record)
            PyStructSequence_SetItem(record, i, items[i]);
        else
            Py_XDECREF(items[i]);
    }
    return record;
}

static PyObject *make_integer(const struct node *node, uint64_t value) {
    return node->flags & FLAG_SIGNED ? PyLong_FromLongLong((int64_t)value)
                                     : PyLong_FromUnsignedLongLong(value);
}

static PyObject *make_labelled(struct maker *maker, const struct node *node, uint64_t value) {
    size_t count = 0;
    const struct branch *label = NULL;
    while ((label = next_label(node, value, label)))
        count++;
    PyObject *labels = PyTuple_New(count);
    for (size_t i = 0; labels && (label = next_label(node, value, label)); i++)
        PyTuple_SetItem(labels, i, Py_NewRef(label->name.object));
    PyObject *items[] = {labels ? make_integer(node, value) : NULL, labels};
    return make_record(maker->types->enum_value, items, 2);
}

PyObject *make_string(struct span text) {
    return PyUnicode_DecodeUTF8(text.bytes, text.length, "surrogateescape");
}

static bool call_succeeded(PyObject *result) {
    Py_XDECREF(result);
    return result;
}

static PyObject *make_packed(struct maker *maker, const struct node *node) {
    const struct node *element = node->branches[0].node;
    struct span items = read_raw(&maker->decoder, node);
    size_t width = element->bits / 8;
    bool foreign = !!(element->flags & FLAG_BIG_ENDIAN) != (BYTE_ORDER == BIG_ENDIAN);
    /* This takes a fraction of the time of a call to the type. */
    PyObject *zero =
        maker->types->zeros[4 * !!(element->flags & FLAG_SIGNED) + __builtin_ctz(width)];
    PyObject *array = PySequence_Repeat(zero, items.length / width);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)) {
        Py_XDECREF(array);
        return NULL;
    }
    memcpy(view.buf, items.bytes, view.len);
    PyBuffer_Release(&view);
    if (foreign && !call_succeeded(PyObject_CallMethod(array, "byteswap", NULL)))
        Py_CLEAR(array);
    return array;
}

static PyObject *make_list(struct maker *maker, const struct node *node) {
    uint64_t length = read_length(&maker->decoder, node);
    PyObject *list = PyList_New(length);
    for (uint64_t i = 0; list && i < length; i++) {
        PyObject *item = make_value(maker, node->branches[0].node);
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

/* Takes over `dict`, which may be NULL, and returns it with the members of `node`, if any. */
static PyObject *add_members(struct maker *maker, const struct node *node, PyObject *dict) {
    if (node)
        align_for(&maker->decoder, node);
    for (size_t i = 0; dict && node && i < node->branch_count; i++) {
        const struct branch *member = &node->branches[i];
        if (member->node->roles) {
            step_over(&maker->decoder, member->node);
            continue;
        }
        PyObject *value = make_value(maker, member->node);
        if (!value || PyDict_SetItem(dict, member->name.object, value) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    return dict;
}

PyObject *make_value(struct maker *maker, const struct node *node) {
    struct decoder *decoder = &maker->decoder;
    const struct branch *option;
    struct span span;
    align_for(decoder, node);
    switch (node->kind) {
    case KIND_INTEGER:
        return make_integer(node, read_integer(decoder, node));
    case KIND_ENUM:
    case KIND_BIT_MAP:
        return make_labelled(maker, node, read_integer(decoder, node));
    case KIND_BOOLEAN:
        return PyBool_FromLong(read_integer(decoder, node) != 0);
    case KIND_FLOAT:
        return PyFloat_FromDouble(read_float(decoder, node));
    case KIND_STRING:
    case KIND_TEXT:
        span = read_text(decoder, node, &maker->scratch);
        return maker->scratch.failed ? NULL : make_string(span);
    case KIND_BLOB:
        span = read_raw(decoder, node);
        return PyBytes_FromStringAndSize(span.bytes, span.length);
    case KIND_NUMBERS:
        return maker->packed ? make_packed(maker, node) : make_list(maker, node);
    case KIND_ARRAY:
        return make_list(maker, node);
    case KIND_STRUCT:
        return add_members(maker, node, PyDict_New());
    default:
        option = read_choice(decoder, node);
        return option ? make_value(maker, option->node) : Py_NewRef(Py_None);
    }
}

static PyObject *make_time(struct maker *maker, const struct source *event) {
    if (!event->run->stream->frequency)
        return Py_NewRef(Py_None);
    if (event->time == (int64_t)event->time)
        return PyLong_FromLongLong(event->time);
    maker->scratch.size = 0;
    put_signed(&maker->scratch, event->time);
    put_word(&maker->scratch, 0, 1);
    return maker->scratch.failed ? NULL : PyLong_FromString(maker->scratch.bytes, NULL, 10);
}

static PyObject *make_event(struct maker *maker, const struct source *event) {
    struct run *run = event->run;
    const struct event_class *class = event->entry->class;
    if (!run->cache) {
        run_open_packet(run, &maker->decoder);
        run->cache = add_members(maker, run->stream->packet_context, PyDict_New());
        if (!run->cache || !run_close(&maker->decoder))
            return NULL;
    }
    run_open_event(run, event->entry, &maker->decoder);
    PyObject *context = add_members(maker, run->stream->context, PyDict_Copy(run->cache));
    context = add_members(maker, class->context, context);
    PyObject *fields = add_members(maker, class->payload, context ? PyDict_New() : NULL);
    PyObject *time = fields && run_close(&maker->decoder) ? make_time(maker, event) : NULL;
    PyObject *items[] = {Py_NewRef(class->name.object), time, fields, context, Py_NewRef(run->file),
                         Py_NewRef(run->trace)};
    return make_record(maker->types->event, items, 6);
}

static void merge_free(struct merge *merge) {
    merge_deinit(merge);
    PyMem_Free(merge);
}

static void free_capsule(PyObject *capsule) {
    merge_free(PyCapsule_GetPointer(capsule, CAPSULE));
}

PyObject *start_merge(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *sources;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &sources))
        return NULL;
    struct merge *merge = PyMem_Malloc(sizeof *merge);
    if (!merge)
        return PyErr_NoMemory();
    PyObject *capsule =
        merge_init(merge, sources) ? PyCapsule_New(merge, CAPSULE, free_capsule) : NULL;
    if (!capsule)
        merge_free(merge);
    return capsule;
}

PyObject *take_events(PyObject *module, PyObject *args) {
    PyObject *capsule;
    uint64_t budget;
    struct maker maker = {.types = PyModule_GetState(module)};
    struct merge *merge;
    if (!PyArg_ParseTuple(args, "Okp", &capsule, &budget, &maker.packed) ||
        !(merge = PyCapsule_GetPointer(capsule, CAPSULE)))
        return NULL;
    PyObject *events = PyList_New(0);
    const struct source *next;
    uint64_t bits = 0;
    for (enum merged found; events && bits / 8 < budget && (found = merge_next(merge, &next));) {
        if (found == MERGED_LOSS)
            continue;
        PyObject *event = found == MERGED_EVENT ? make_event(&maker, next) : NULL;
        if (!event || PyList_Append(events, event) < 0)
            Py_CLEAR(events);
        Py_XDECREF(event);
        bits += maker.decoder.cursor.position - maker.decoder.event_start;
    }
    buffer_deinit(&maker.scratch);
    return events;
}
