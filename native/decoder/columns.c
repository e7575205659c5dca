#include "columns.h"

#include "objects.h"

/* Names and paths repeat, so recent strings are shared, which saves both time and memory. */
#define REMEMBERED_STRINGS 4096
#define LONGEST_REMEMBERED 112

struct remembered {
    PyObject *string;
    size_t length;
    char bytes[LONGEST_REMEMBERED];
};

struct column {
    char code; /* a size in bytes, or 'f', 'd' or 'O' */
    struct buffer numbers;
    PyObject *objects;
};

struct table {
    struct maker maker;
    struct column *columns;
    size_t count;
    struct buffer times, classes;
    struct remembered *strings;
    /* Of the current run's plan. */
    const struct node *nodes;
    const char *bindings;
};

static uint32_t binding_at(const struct table *table, size_t index) {
    uint32_t binding;
    memcpy(&binding, table->bindings + index * sizeof binding, sizeof binding);
    return binding;
}

static PyObject *shared_string(struct table *table, struct span text) {
    if (text.length > LONGEST_REMEMBERED)
        return make_string(text);
    uint64_t hash = text.length;
    for (size_t i = 0; i < text.length; i++)
        hash = hash * 33 + (unsigned char)text.bytes[i];
    struct remembered *slot = &table->strings[hash % REMEMBERED_STRINGS];
    if (!slot->string || slot->length != text.length ||
        memcmp(slot->bytes, text.bytes, text.length)) {
        Py_XDECREF(slot->string);
        slot->string = make_string(text);
        slot->length = text.length;
        memcpy(slot->bytes, text.bytes, text.length);
    }
    return Py_XNewRef(slot->string);
}

static bool add_object(struct table *table, struct column *column, const struct node *node) {
    struct maker *maker = &table->maker;
    PyObject *value;
    if (node->kind == KIND_STRING || node->kind == KIND_TEXT) {
        struct span text = read_text(&maker->decoder, node, &maker->scratch);
        value = maker->scratch.failed ? NULL : shared_string(table, text);
    } else {
        value = make_value(maker, node);
    }
    bool ok = value && PyList_Append(column->objects, value) == 0;
    Py_XDECREF(value);
    return ok;
}

static void add_numbers(struct decoder *decoder, struct column *column, const struct node *node) {
    align_for(decoder, node);
    if (node->kind <= KIND_BOOLEAN) {
        uint64_t value = read_integer(decoder, node);
        put_word(&column->numbers, node->kind == KIND_BOOLEAN ? !!value : value, column->code & 15);
    } else if (node->kind == KIND_FLOAT && column->code == 'f') {
        put_bytes(&column->numbers, &(float){read_float(decoder, node)}, sizeof(float));
    } else if (node->kind == KIND_FLOAT) {
        put_bytes(&column->numbers, &(double){read_float(decoder, node)}, sizeof(double));
    } else if (node->kind == KIND_ARRAY || node->kind == KIND_NUMBERS) {
        for (uint64_t left = read_length(decoder, node); left; left--)
            add_numbers(decoder, column, node->branches[0].node);
    }
}

static bool add_members(struct table *table, const struct node *scope) {
    struct decoder *decoder = &table->maker.decoder;
    bool ok = true;
    if (scope)
        align_for(decoder, scope);
    for (size_t i = 0; ok && scope && i < scope->branch_count; i++) {
        const struct node *node = scope->branches[i].node;
        size_t index = binding_at(table, node - table->nodes);
        struct column *column = index < table->count ? &table->columns[index] : NULL;
        if (column && column->objects) {
            align_for(decoder, node);
            ok = add_object(table, column, node);
        } else if (column) {
            add_numbers(decoder, column, node);
            ok = !column->numbers.failed;
        } else if (node->kind == KIND_STRUCT) {
            ok = add_members(table, node);
        } else if (node->kind == KIND_INTEGER && !node->store && !(node->flags & FLAG_VARIABLE)) {
            align_for(decoder, node);
            cursor_skip(&decoder->cursor, node->bits);
        } else {
            step_over(decoder, node);
        }
    }
    return ok && run_close(decoder);
}

static bool add_row(struct table *table, const struct source *event) {
    struct run *run = event->run;
    const struct event_class *class = event->entry->class;
    size_t node_count = run->plan->node_count;
    if ((size_t)PyBytes_Size(run->extra) != (node_count + 1) * sizeof(uint32_t))
        return PyErr_Format(PyExc_ValueError, "the bindings do not fit the plan");
    table->nodes = run->plan->nodes;
    table->bindings = PyBytes_AsString(run->extra);
    nanoseconds time = event->time;
    put_word(&table->times, time < INT64_MIN ? INT64_MIN : time > INT64_MAX ? INT64_MAX : time, 8);
    put_word(&table->classes, binding_at(table, node_count) + class->number, sizeof(uint32_t));
    if (table->times.failed || table->classes.failed)
        return false;
    run_open_packet(run, &table->maker.decoder);
    if (!add_members(table, run->stream->packet_context))
        return false;
    run_open_event(run, event->entry, &table->maker.decoder);
    return add_members(table, run->stream->context) && add_members(table, class->context) &&
           add_members(table, class->payload);
}

static bool table_init(struct table *table, const char *codes, size_t count) {
    table->columns = PyMem_Calloc(count, sizeof *table->columns);
    table->strings = PyMem_Calloc(REMEMBERED_STRINGS, sizeof *table->strings);
    if (!table->columns || !table->strings)
        return PyErr_NoMemory();
    for (; table->count < count; table->count++) {
        struct column *column = &table->columns[table->count];
        column->code = codes[table->count];
        if (!memchr("1248fdO", column->code, 7))
            return PyErr_Format(PyExc_ValueError, "there is no such kind of column");
        if (column->code == 'O' && !(column->objects = PyList_New(0)))
            return false;
    }
    return true;
}

static void table_deinit(struct table *table) {
    for (size_t i = 0; i < table->count; i++) {
        buffer_deinit(&table->columns[i].numbers);
        Py_XDECREF(table->columns[i].objects);
    }
    for (size_t i = 0; table->strings && i < REMEMBERED_STRINGS; i++)
        Py_XDECREF(table->strings[i].string);
    PyMem_Free(table->columns);
    PyMem_Free(table->strings);
    buffer_deinit(&table->times);
    buffer_deinit(&table->classes);
    buffer_deinit(&table->maker.scratch);
}

static PyObject *table_take(struct table *table) {
    PyObject *list = PyList_New(table->count);
    for (size_t i = 0; list && i < table->count; i++) {
        struct column *column = &table->columns[i];
        PyObject *item =
            column->objects ? Py_NewRef(column->objects) : buffer_take(&column->numbers);
        if (!item || PyList_SetItem(list, i, item) < 0)
            Py_CLEAR(list);
    }
    return list ? Py_BuildValue("NNN", buffer_take(&table->times), buffer_take(&table->classes),
                                list)
                : NULL;
}

PyObject *read_columns(PyObject *module, PyObject *args) {
    PyObject *sources;
    const char *codes;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(args, "O!s#", &PyTuple_Type, &sources, &codes, &count))
        return NULL;
    struct table table = {.maker.types = PyModule_GetState(module)};
    struct merge merge;
    const struct source *event;
    bool ok = merge_init(&merge, sources) && table_init(&table, codes, count);
    for (enum merged found; ok && (found = merge_next(&merge, &event));)
        ok = found == MERGED_EVENT ? add_row(&table, event) : found == MERGED_LOSS;
    PyObject *result = ok ? table_take(&table) : NULL;
    merge_deinit(&merge);
    table_deinit(&table);
    return result;
}
