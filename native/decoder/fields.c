/* Each decode_ function puts a new reference in `*out`, or makes nothing if `out` is NULL. */
#include "fields.h"

/* The packet's end puts no bound on values that take no bits. An event may hold this many, and one
 * more for each bit that it does take, so time and memory stay in proportion to the packet. */
#define SPARE_EMPTY_VALUES 1024

static bool decode(struct decoder *decoder, const struct node *node, PyObject **out);

PyObject *record_new(PyTypeObject *type, PyObject **items, size_t count) {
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

static bool selects(const struct node *node, const struct branch *branch, uint64_t value) {
    if (node->flags & FLAG_SIGNED)
        value ^= UINT64_C(1) << 63;
    return branch->range.low <= value && value <= branch->range.high;
}

static PyObject *labels_of(const struct node *node, uint64_t value) {
    PyObject *labels = PyList_New(0);
    for (size_t i = 0; labels && i < node->branch_count; i++) {
        const struct branch *branch = &node->branches[i];
        if (!selects(node, branch, value))
            continue;
        int known = PySequence_Contains(labels, branch->name);
        if (known < 0 || (!known && PyList_Append(labels, branch->name) < 0))
            Py_CLEAR(labels);
    }
    PyObject *result = labels ? PyList_AsTuple(labels) : NULL;
    Py_XDECREF(labels);
    return result;
}

/* A narrow timestamp holds the clock's low bits. If they went down, the clock wrapped once. */
static void advance_clock(struct decoder *decoder, uint64_t value, unsigned bits) {
    decoder->clock += (value - decoder->clock) & (UINT64_MAX >> (64 - bits));
    decoder->clock_was_read = true;
}

static bool decode_integer(struct decoder *decoder, const struct node *node, PyObject **out) {
    uint64_t value;
    if (!cursor_bits(&decoder->cursor, node->bits, node->flags & FLAG_BIG_ENDIAN, &value))
        return decoder_fail(decoder, FAULT_OVERRUN);
    if (node->role == ROLE_CLOCK)
        advance_clock(decoder, value, node->bits);
    else if (node->role == ROLE_EVENT_ID)
        decoder->event_id = value;
    bool is_signed = node->flags & FLAG_SIGNED;
    if (is_signed) {
        uint64_t sign = UINT64_C(1) << (node->bits - 1);
        value = (value ^ sign) - sign;
    }
    decoder->registers[node->store] = value;
    if (!out)
        return true;
    *out = is_signed ? PyLong_FromLongLong((int64_t)value) : PyLong_FromUnsignedLongLong(value);
    if (*out && node->kind == KIND_ENUM) {
        PyObject *items[] = {*out, labels_of(node, value)};
        *out = record_new(decoder->types->enum_value, items, 2);
    }
    return *out;
}

static bool decode_float(struct decoder *decoder, const struct node *node, PyObject **out) {
    union {
        uint64_t bits;
        double value;
    } wide;
    if (!cursor_bits(&decoder->cursor, node->bits, node->flags & FLAG_BIG_ENDIAN, &wide.bits))
        return decoder_fail(decoder, FAULT_OVERRUN);
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    return !out || (*out = PyFloat_FromDouble(node->bits == 32 ? narrow.value : wide.value));
}

static bool make_text(const char *text, size_t length, PyObject **out) {
    return !out || (*out = PyUnicode_DecodeUTF8(text, length, "surrogateescape"));
}

static bool decode_string(struct decoder *decoder, PyObject **out) {
    size_t length;
    const char *text = cursor_string(&decoder->cursor, &length);
    return text ? make_text(text, length, out) : decoder_fail(decoder, FAULT_OVERRUN);
}

static bool decode_text(struct decoder *decoder, const struct node *element, uint64_t length,
                        PyObject **out) {
    if (element->alignment == 8) {
        const char *text = cursor_items(&decoder->cursor, length, 1);
        return text ? make_text(text, strnlen(text, length), out)
                    : decoder_fail(decoder, FAULT_LENGTH);
    }
    /* The characters are padded, or straddle bytes: gather them. */
    char *text = PyMem_Malloc(length);
    if (!text)
        return PyErr_NoMemory();
    bool ok = true;
    for (uint64_t i = 0; ok && i < length; i++) {
        uint64_t character = 0;
        ok = cursor_align(&decoder->cursor, element->alignment) &&
             cursor_bits(&decoder->cursor, 8, element->flags & FLAG_BIG_ENDIAN, &character);
        text[i] = (char)character;
    }
    ok = ok ? make_text(text, strnlen(text, length), out) : decoder_fail(decoder, FAULT_LENGTH);
    PyMem_Free(text);
    return ok;
}

static bool call_succeeded(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}

static bool decode_packed(struct decoder *decoder, const struct node *element, uint64_t length,
                          PyObject **out) {
    unsigned size = element->bits / 8;
    const char *items = cursor_items(&decoder->cursor, length, size);
    if (!items)
        return decoder_fail(decoder, FAULT_LENGTH);
    if (!out)
        return true;
    char code = (element->flags & FLAG_SIGNED ? "bhiq" : "BHIQ")[__builtin_ctz(size)];
    bool foreign = !!(element->flags & FLAG_BIG_ENDIAN) != (BYTE_ORDER == BIG_ENDIAN);
    PyObject *view = PyMemoryView_FromMemory((char *)items, length * size, PyBUF_READ);
    *out = view ? PyObject_CallFunction(decoder->types->array, "C", code) : NULL;
    if (*out && (!call_succeeded(PyObject_CallMethod(*out, "frombytes", "O", view)) ||
                 (foreign && !call_succeeded(PyObject_CallMethod(*out, "byteswap", NULL)))))
        Py_CLEAR(*out);
    Py_XDECREF(view);
    return *out;
}

static bool decode_array(struct decoder *decoder, const struct node *node, PyObject **out) {
    const struct node *element = node->branches[0].node;
    uint64_t length = node->load ? decoder->registers[node->load] : node->length;
    uint64_t left = cursor_left(&decoder->cursor);
    if (length > (element->min_bits ? left / element->min_bits : left + SPARE_EMPTY_VALUES))
        return decoder_fail(decoder, FAULT_LENGTH);
    if (node->kind == KIND_TEXT)
        return decode_text(decoder, element, length, out);
    if (node->kind == KIND_NUMBERS && (decoder->packed || !out))
        return decode_packed(decoder, element, length, out);
    if (out && !(*out = PyList_New(length)))
        return false;
    for (uint64_t i = 0; i < length; i++) {
        PyObject *item = NULL;
        if (!decode(decoder, element, out ? &item : NULL))
            return false;
        if (out)
            PyList_SetItem(*out, i, item);
    }
    return true;
}

static bool decode_variant(struct decoder *decoder, const struct node *node, PyObject **out) {
    for (size_t i = 0; i < node->branch_count; i++)
        if (selects(node, &node->branches[i], decoder->registers[node->load]))
            return decode(decoder, node->branches[i].node, out);
    return decoder_fail(decoder, FAULT_TAG);
}

static bool mark(struct decoder *decoder, const struct node *node, PyObject *value) {
    /* A field with a role has a fixed size, so its start follows from its end. */
    unsigned long long bits = node->min_bits, start = decoder->cursor.position - bits;
    if (node->kind == KIND_ENUM)
        value = PyStructSequence_GetItem(value, 0);
    PyObject *role = PyLong_FromUnsignedLong(node->role);
    PyObject *entry = role ? Py_BuildValue("OKK", value, start, bits) : NULL;
    bool ok = entry && PyDict_SetItem(decoder->marks, role, entry) == 0;
    Py_XDECREF(role);
    Py_XDECREF(entry);
    return ok;
}

bool decode_scope(struct decoder *decoder, const struct node *scope, PyObject *values) {
    if (!scope)
        return true;
    if (!cursor_align(&decoder->cursor, scope->alignment))
        return decoder_fail(decoder, FAULT_OVERRUN);
    for (size_t i = 0; i < scope->branch_count; i++) {
        const struct branch *member = &scope->branches[i];
        PyObject *value = NULL;
        if (!decode(decoder, member->node, values ? &value : NULL)) {
            if (!decoder->fault_field)
                decoder->fault_field = member->name;
            return false;
        }
        if (!values)
            continue;
        bool ok = decoder->marks && member->node->role
                      ? mark(decoder, member->node, value)
                      : PyDict_SetItem(values, member->name, value) == 0;
        Py_DECREF(value);
        if (!ok)
            return false;
    }
    return true;
}

/* `*out` starts as NULL, and is NULL again after a failure. */
static bool decode(struct decoder *decoder, const struct node *node, PyObject **out) {
    if (!cursor_align(&decoder->cursor, node->alignment))
        return decoder_fail(decoder, FAULT_OVERRUN);
    uint64_t start = decoder->cursor.position;
    bool ok;
    switch (node->kind) {
    case KIND_INTEGER:
    case KIND_ENUM:
        return decode_integer(decoder, node, out);
    case KIND_FLOAT:
        return decode_float(decoder, node, out);
    case KIND_STRING:
        return decode_string(decoder, out);
    case KIND_VARIANT:
        return decode_variant(decoder, node, out);
    case KIND_STRUCT:
        ok = (!out || (*out = PyDict_New())) && decode_scope(decoder, node, out ? *out : NULL);
        break;
    default:
        ok = decode_array(decoder, node, out);
    }
    if (ok && decoder->cursor.position == start &&
        ++decoder->empty_values > SPARE_EMPTY_VALUES + (start - decoder->event_start))
        ok = decoder_fail(decoder, FAULT_EMPTY);
    if (!ok && out)
        Py_CLEAR(*out);
    return ok;
}
