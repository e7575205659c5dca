/* forktail._bulk. _bulk.pyi describes the arguments.
 *
 * Numbers of 64 bits have a sign whatever their column says, as they do in bulk.py. */
#include "column.h"
#include "unpack.h"

#define MOST_KEYS 32
#define SLOTS_PER_KEY 4

#define WITH_TYPE(type, column, ...)              \
    {                                             \
        typedef type number;                      \
        number *restrict numbers = (column)->buf; \
        __VA_ARGS__;                              \
        break;                                    \
    }

/* Has a copy of the statements for each type of column, which they see as `number *numbers`. */
#define TYPED(column, ...)                                                  \
    switch (is_signed(column) ? -(column)->itemsize : (column)->itemsize) { \
    case -1:                                                                \
        WITH_TYPE(int8_t, column, __VA_ARGS__)                              \
    case 1:                                                                 \
        WITH_TYPE(uint8_t, column, __VA_ARGS__)                             \
    case -2:                                                                \
        WITH_TYPE(int16_t, column, __VA_ARGS__)                             \
    case 2:                                                                 \
        WITH_TYPE(uint16_t, column, __VA_ARGS__)                            \
    case -4:                                                                \
        WITH_TYPE(int32_t, column, __VA_ARGS__)                             \
    case 4:                                                                 \
        WITH_TYPE(uint32_t, column, __VA_ARGS__)                            \
    default:                                                                \
        WITH_TYPE(int64_t, column, __VA_ARGS__)                             \
    }

/* Arrays with one item, of 1, 2, 4 and 8 bytes. To repeat one is the quickest way to a new one. */
static PyObject *zeros[4];

static bool is_signed(const Py_buffer *column) {
    return *column->format >= 'a';
}

static int64_t at(const Py_buffer *column, size_t row) {
    return item(column, row);
}

static size_t width_for(uint64_t magnitude) {
    return magnitude >> 31 ? 8 : magnitude >> 15 ? 4 : magnitude >> 7 ? 2 : 1;
}

static size_t narrowest(const Py_buffer *column) {
    size_t count = length(column);
    TYPED(column, {
        number bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= numbers[i] ^ (int64_t)numbers[i] >> 63;
        return width_for(bits);
    })
    return sizeof(int64_t);
}

static PyObject *new_array(size_t width, size_t count, Py_buffer *view) {
    OWNED PyObject *array = PySequence_Repeat(zeros[__builtin_ctz(width)], count);
    return array && as_column(array, view) ? Py_NewRef(array) : NULL;
}

#define COPY_AS(type)                                              \
    TYPED(source, type *restrict to = (type *)target->buf + first; \
          for (size_t i = 0; i < count; i++) to[i] = numbers[i])

static void copy(const Py_buffer *source, Py_buffer *target, size_t first) {
    size_t count = length(source);
    if (target->itemsize == 1) {
        COPY_AS(int8_t)
    } else if (target->itemsize == 2) {
        COPY_AS(int16_t)
    } else if (target->itemsize == 4) {
        COPY_AS(int32_t)
    } else {
        COPY_AS(int64_t)
    }
}

/* Of rows, which are below `limit`. */
static PyObject *rows_as_array(void *rows, size_t count, size_t limit) {
    Py_buffer source = {.buf = rows, .len = count * 4, .itemsize = 4, .format = "I"};
    RELEASED Py_buffer target = {0};
    PyObject *array = new_array(width_for(limit), count, &target);
    if (array)
        copy(&source, &target, 0);
    return array;
}

static int as_rows(PyObject *object, void *place) {
    if (!as_column(object, place))
        return false;
    return length(place) < UINT32_MAX ||
           (PyErr_Format(PyExc_OverflowError, "the column is too long"), false);
}

static PyObject *joined(PyObject *Py_UNUSED(module), PyObject *list) {
    OWNED PyObject *parts = PyList_AsTuple(list);
    size_t count = 0, width = 1, done = 0;
    for (Py_ssize_t i = 0; parts && i < PyTuple_Size(parts); i++) {
        RELEASED Py_buffer part = {0};
        if (!as_column(PyTuple_GetItem(parts, i), &part))
            return NULL;
        size_t own = narrowest(&part);
        width = own > width ? own : width;
        count += length(&part);
    }
    RELEASED Py_buffer target = {0};
    OWNED PyObject *array = parts ? new_array(width, count, &target) : NULL;
    for (Py_ssize_t i = 0; array && i < PyTuple_Size(parts); i++) {
        RELEASED Py_buffer part = {0};
        if (!as_column(PyTuple_GetItem(parts, i), &part))
            return NULL;
        if (length(&part) > count - done)
            return PyErr_Format(PyExc_ValueError, "a column has grown");
        copy(&part, &target, done);
        done += length(&part);
    }
    return Py_XNewRef(array);
}

/* No value is larger, and it is huge if one is negative. */
static uint64_t any_bits(const Py_buffer *column) {
    size_t count = length(column);
    TYPED(column, {
        number bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= numbers[i];
        return bits;
    })
    return UINT64_MAX;
}

static PyObject *narrow_in_place(PyObject *Py_UNUSED(module), PyObject *fields) {
    PyObject *name, *value;
    for (Py_ssize_t place = 0; PyDict_Next(fields, &place, &name, &value);) {
        RELEASED Py_buffer source = {0}, target = {0};
        if (Py_TYPE(value) != Py_TYPE(*zeros))
            continue;
        if (!as_column(value, &source))
            return NULL;
        size_t width = width_for(any_bits(&source));
        if (!source.len || width >= (size_t)source.itemsize)
            continue;
        OWNED PyObject *array = new_array(width, length(&source), &target);
        if (!array || PyDict_SetItem(fields, name, array))
            return NULL;
        copy(&source, &target, 0);
    }
    Py_RETURN_NONE;
}

static PyObject *take(PyObject *Py_UNUSED(module), PyObject *args) {
    RELEASED Py_buffer values = {0}, rows = {0}, target = {0};
    PyObject *source;
    if (!PyArg_ParseTuple(args, "OO&", &source, as_column, &rows) || !as_column(source, &values))
        return NULL;
    size_t count = length(&rows), limit = length(&values);
    if (count && !limit)
        return PyErr_Format(PyExc_IndexError, "there is no such row");
    OWNED PyObject *first = PySequence_GetSlice(source, 0, 1);
    OWNED PyObject *array = first ? PySequence_Repeat(first, count) : NULL;
    if (!array || !as_column(array, &target))
        return NULL;
    if (target.itemsize != values.itemsize || length(&target) != count)
        return PyErr_Format(PyExc_TypeError, "the values must be an array");
    for (size_t i = 0; i < count;) {
        uint64_t some[512];
        size_t size = count - i < Py_ARRAY_LENGTH(some) ? count - i : Py_ARRAY_LENGTH(some);
        TYPED(&rows, for (size_t k = 0; k < size; k++) some[k] = numbers[i + k])
        TYPED(
            &values, for (size_t k = 0; k < size; k++) {
                uint64_t row = some[k] >> 63 ? some[k] + limit : some[k];
                if (row >= limit)
                    return PyErr_Format(PyExc_IndexError, "there is no such row");
                ((number *)target.buf)[i + k] = numbers[row];
            })
        i += size;
    }
    return Py_NewRef(array);
}

static PyObject *total(PyObject *Py_UNUSED(module), PyObject *object) {
    RELEASED Py_buffer values = {0};
    if (!as_column(object, &values))
        return NULL;
    uint64_t sum = 0, count = length(&values);
    TYPED(&values, for (size_t i = 0; i < count; i++) sum += numbers[i])
    return PyLong_FromLongLong(sum);
}

static bool has(const Py_buffer *sorted, int64_t value) {
    size_t low = 0, high = length(sorted);
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(at(sorted, middle) <= value ? &low : &high) = middle;
    }
    return at(sorted, low) == value;
}

static PyObject *among(PyObject *Py_UNUSED(module), PyObject *args) {
    RELEASED Py_buffer values = {0}, wanted = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_rows, &values, as_column, &wanted))
        return NULL;
    size_t count = length(&values), found = 0;
    FREED uint32_t *rows = calloc(count + 1, sizeof *rows);
    if (!rows)
        return PyErr_NoMemory();
    /* Most values are told from all that are wanted by their last bits. */
    bool may_be[4096] = {0};
    for (size_t i = 0; i < length(&wanted); i++)
        may_be[item(&wanted, i) % sizeof may_be] = true;
    TYPED(
        &values, for (size_t i = 0; i < count; i++) {
            if (may_be[(uint64_t)numbers[i] % sizeof may_be] && has(&wanted, numbers[i]))
                rows[found++] = i;
        })
    return rows_as_array(rows, found, count);
}

struct keys {
    Py_buffer columns[MOST_KEYS];
    size_t count;
};

static void release_keys(struct keys *keys) {
    for (size_t i = 0; i < MOST_KEYS; i++)
        PyBuffer_Release(&keys->columns[i]);
}

static bool is_constant(const Py_buffer *column) {
    return !column->len || !memcmp(column->buf, (char *)column->buf + column->itemsize,
                                   column->len - column->itemsize);
}

static bool ranks_above(const struct keys *keys, size_t row, size_t other) {
    for (const Py_buffer *key = keys->columns; key < keys->columns + keys->count; key++)
        if (at(key, row) != at(key, other))
            return at(key, row) > at(key, other);
    return row < other;
}

static PyObject *highest(PyObject *Py_UNUSED(module), PyObject *args) {
    __attribute__((cleanup(release_keys))) struct keys keys = {0};
    PyObject *list;
    unsigned short top;
    if (!PyArg_ParseTuple(args, "O!H", &PyList_Type, &list, &top))
        return NULL;
    size_t count = 0, found = 0;
    if (!top || PyList_Size(list) > MOST_KEYS)
        return PyErr_Format(PyExc_ValueError, "there are too many keys, or no rows are wanted");
    for (Py_ssize_t i = 0; i < PyList_Size(list) && i < MOST_KEYS; i++) {
        Py_buffer *key = &keys.columns[keys.count];
        if (!as_rows(PyList_GetItem(list, i), key))
            return NULL;
        if (i && length(key) != count)
            return PyErr_Format(PyExc_ValueError, "the columns differ in length");
        count = length(key);
        if (is_constant(key))
            PyBuffer_Release(key);
        else
            keys.count++;
    }
    FREED uint32_t *rows = calloc(top + 1, sizeof *rows);
    if (!rows)
        return PyErr_NoMemory();
    for (size_t turn = 0; turn < count; turn++) {
        /* From both ends, or else each of a rising column's rows would displace one. */
        size_t row = turn % 2 ? count - 1 - turn / 2 : turn / 2, low = 0, high = found;
        if (found == top && !ranks_above(&keys, row, rows[top - 1]))
            continue;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (ranks_above(&keys, row, rows[middle]))
                high = middle;
            else
                low = middle + 1;
        }
        memmove(rows + low + 1, rows + low, (found - low) * sizeof *rows);
        rows[low] = row;
        found += found < top;
    }
    return rows_as_array(rows, found, count);
}

static PyObject *last_rows(PyObject *Py_UNUSED(module), PyObject *object) {
    RELEASED Py_buffer keys = {0};
    if (!as_rows(object, &keys))
        return NULL;
    size_t count = length(&keys), found = 0;
    uint64_t most = any_bits(&keys);
    if (most > SLOTS_PER_KEY * count)
        Py_RETURN_NONE;
    /* By key, its place in `rows`, from 1. */
    FREED uint32_t *places = calloc(most + 1, sizeof *places);
    FREED uint32_t *rows = calloc(count + 1, sizeof *rows);
    if (!places || !rows)
        return PyErr_NoMemory();
    TYPED(
        &keys, for (size_t i = 0; i < count; i++) {
            uint32_t *place = &places[numbers[i]];
            if (!*place)
                *place = ++found;
            rows[*place - 1] = i;
        })
    return rows_as_array(rows, found, count);
}

static PyMethodDef methods[] = {
    {"joined", joined, METH_O, "Put columns end to end."},
    {"narrow_in_place", narrow_in_place, METH_O, "Make the columns of a dict take less room."},
    {"take", take, METH_VARARGS, "Give the values of some rows."},
    {"total", total, METH_O, "Add up a column."},
    {"among", among, METH_VARARGS, "Give the rows that have one of a few values."},
    {"highest", highest, METH_VARARGS, "Give the few rows that rank first."},
    {"last_rows", last_rows, METH_O, "Give the last row of each key."},
    {"unpacked", unpacked, METH_VARARGS, "Give the columns that an event has packed."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_bulk", .m_size = -1,
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__bulk(void) {
    OWNED PyObject *array = PyImport_ImportModule("array");
    for (size_t i = 0; i < Py_ARRAY_LENGTH(zeros); i++)
        if (!array || !(zeros[i] = PyObject_CallMethod(array, "array", "C(i)", "bhiq"[i], 0)))
            return NULL;
    return PyModule_Create(&definition);
}
