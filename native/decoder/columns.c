#include "columns.h"

#include "objects.h"

/* Names and paths repeat, so recent strings are shared, which saves both time and memory. */
#define REMEMBERED_STRINGS 4096
#define LONGEST_REMEMBERED 116

/* Clearing a fixed number of bytes needs no call. */
#define SHORT_GAP 64

struct remembered {
    uint64_t index; /* in `objects`; 0 for none */
    uint32_t length;
    char bytes[LONGEST_REMEMBERED];
};

/* Rows of events that lack the field are zeros. They are added when a later row needs its place. */
struct column {
    int code; /* 'i', 'f', 'd', or 'O' for an index into `objects` */
    size_t item_size, row_size;
    struct buffer rows;
};

struct table {
    struct maker maker;
    struct column *columns;
    size_t count, row;
    struct buffer times, classes;
    PyObject *objects;
    struct remembered *strings;
    struct buffer *touched; /* if set, gets the index of each column that is written */
    /* Of the current run's plan. */
    const struct node *nodes;
    const char *bindings;
};

static uint32_t word_at(const char *words, size_t index) {
    uint32_t word;
    memcpy(&word, words + index * sizeof word, sizeof word);
    return word;
}

/* Takes over `value`. Returns its index, or 0 with an exception set. */
static uint64_t keep(struct table *table, PyObject *value) {
    if (value && PyList_Size(table->objects) > UINT32_MAX) {
        Py_DECREF(value);
        value = PyErr_NoMemory();
    }
    bool ok = value && PyList_Append(table->objects, value) == 0;
    Py_XDECREF(value);
    return ok ? PyList_Size(table->objects) - 1 : 0;
}

static uint64_t keep_string(struct table *table, struct span text) {
    if (text.length > LONGEST_REMEMBERED)
        return keep(table, make_string(text));
    uint64_t hash = text.length;
    for (size_t i = 0; i < text.length; i++)
        hash = hash * 33 + (unsigned char)text.bytes[i];
    struct remembered *slot = &table->strings[hash % REMEMBERED_STRINGS];
    if (!slot->index || slot->length != text.length ||
        memcmp(slot->bytes, text.bytes, text.length)) {
        slot->index = keep(table, make_string(text));
        slot->length = text.length;
        memcpy(slot->bytes, text.bytes, text.length);
    }
    return slot->index;
}

static bool add_object(struct table *table, struct column *column, const struct node *node) {
    struct maker *maker = &table->maker;
    uint64_t index;
    align_for(&maker->decoder, node);
    if (node->kind == KIND_STRING || node->kind == KIND_TEXT) {
        struct span text = read_text(&maker->decoder, node, &maker->scratch);
        index = maker->scratch.failed ? 0 : keep_string(table, text);
    } else {
        index = keep(table, make_value(maker, node));
    }
    put_word(&column->rows, index, column->item_size);
    return index;
}

static void add_numbers(struct decoder *decoder, struct column *column, const struct node *node) {
    align_for(decoder, node);
    if (node->kind <= KIND_BOOLEAN) {
        uint64_t value = read_integer(decoder, node);
        put_word(&column->rows, node->kind == KIND_BOOLEAN ? !!value : value, column->item_size);
    } else if (node->kind == KIND_FLOAT && column->code == 'f') {
        put_bytes(&column->rows, &(float){read_float(decoder, node)}, sizeof(float));
    } else if (node->kind == KIND_FLOAT) {
        put_bytes(&column->rows, &(double){read_float(decoder, node)}, sizeof(double));
    } else if (node->kind == KIND_ARRAY || node->kind == KIND_NUMBERS) {
        for (uint64_t left = read_length(decoder, node); left; left--)
            add_numbers(decoder, column, node->branches[0].node);
    }
}

static inline bool pad_to_row(struct column *column, size_t row) {
    struct buffer *rows = &column->rows;
    size_t size = row * column->row_size;
    if (size > rows->size) {
        char *room = buffer_room(rows, size - rows->size + SHORT_GAP);
        if (!room)
            return false;
        size - rows->size <= SHORT_GAP ? memset(room, 0, SHORT_GAP)
                                       : memset(room, 0, size - rows->size);
    }
    rows->size = size;
    return true;
}

static bool add_members(struct table *table, const struct node *scope) {
    struct decoder *decoder = &table->maker.decoder;
    bool ok = align_for(decoder, scope);
    for (size_t i = 0; ok && i < scope->branch_count; i++) {
        const struct node *node = scope->branches[i].node;
        size_t index = word_at(table->bindings, node - table->nodes);
        if (index >= table->count) {
            ok = node->kind == KIND_STRUCT ? add_members(table, node) : step_over(decoder, node);
            continue;
        }
        struct column *column = &table->columns[index];
        if (table->touched)
            put_word(table->touched, index, sizeof(uint32_t));
        if (!pad_to_row(column, table->row))
            return false;
        if (column->code == 'O')
            ok = add_object(table, column, node);
        else
            add_numbers(decoder, column, node);
        ok = ok && !column->rows.failed && pad_to_row(column, table->row + 1);
    }
    return decoder->fault ? run_close(decoder) : ok;
}

/* The packet's fields are decoded for the run's first row, and copied from there for the others.
 * The run's cache holds that row's number, then the columns. */
static bool add_packet(struct table *table, struct run *run) {
    if (!run->cache) {
        struct buffer touched = {0};
        put_word(table->touched = &touched, table->row, sizeof(uint64_t));
        run_open_packet(run, &table->maker.decoder);
        bool ok = !touched.failed && add_members(table, run->stream->packet_context);
        table->touched = NULL;
        ok = ok && run_cache_bytes(run, buffer_take(&touched));
        buffer_deinit(&touched);
        return ok;
    }
    const char *words = run->cached.bytes;
    size_t first = word_at(words, 0) | (size_t)word_at(words, 1) << 32;
    for (size_t i = run->cached.length / sizeof(uint32_t); i-- > 2;) {
        struct column *column = &table->columns[word_at(words, i)];
        struct buffer *rows = &column->rows;
        size_t size = column->row_size;
        if (!pad_to_row(column, table->row) || !buffer_room(rows, size))
            return false;
        /* Nearly always, it is `cpu_id`. */
        size == 4 ? put_bytes(rows, rows->bytes + first * 4, 4)
                  : put_bytes(rows, rows->bytes + first * size, size);
    }
    return true;
}

static bool add_row(struct table *table, const struct source *event) {
    struct run *run = event->run;
    const struct event_class *class = event->entry->class;
    size_t node_count = run->plan->node_count;
    if (run->extra.length != (node_count + 1) * sizeof(uint32_t))
        return PyErr_Format(PyExc_ValueError, "the bindings do not fit the plan");
    table->nodes = run->plan->nodes;
    table->bindings = run->extra.bytes;
    nanoseconds time = event->time;
    put_word(&table->times, time < INT64_MIN ? INT64_MIN : time > INT64_MAX ? INT64_MAX : time, 8);
    put_word(&table->classes, word_at(table->bindings, node_count) + class->number, 4);
    if (table->times.failed || table->classes.failed ||
        (run->stream->packet_context && !add_packet(table, run)))
        return false;
    run_open_event(run, event->entry, &table->maker.decoder);
    const struct node *scopes[] = {run->stream->context, class->context, class->payload};
    for (size_t i = 0; i < 3; i++)
        if (scopes[i] && !add_members(table, scopes[i]))
            return false;
    table->row++;
    return true;
}

static bool table_init(struct table *table, PyObject *forms) {
    table->columns = PyMem_Calloc(PyTuple_Size(forms), sizeof *table->columns);
    table->strings = PyMem_Calloc(REMEMBERED_STRINGS, sizeof *table->strings);
    if (!table->columns || !table->strings)
        return PyErr_NoMemory();
    for (; table->count < (size_t)PyTuple_Size(forms); table->count++) {
        struct column *column = &table->columns[table->count];
        if (!PyArg_ParseTuple(PyTuple_GetItem(forms, table->count), "Ckk", &column->code,
                              &column->item_size, &column->row_size))
            return false;
        if (column->item_size > sizeof(uint64_t) || column->row_size >> 20)
            return PyErr_Format(PyExc_ValueError, "a column is too wide");
    }
    return (table->objects = Py_BuildValue("[O]", Py_None));
}

static void table_deinit(struct table *table) {
    for (size_t i = 0; i < table->count; i++)
        buffer_deinit(&table->columns[i].rows);
    PyMem_Free(table->columns);
    PyMem_Free(table->strings);
    Py_XDECREF(table->objects);
    buffer_deinit(&table->times);
    buffer_deinit(&table->classes);
    buffer_deinit(&table->maker.scratch);
}

static PyObject *table_take(struct table *table) {
    PyObject *list = PyList_New(table->count);
    for (size_t i = 0; list && i < table->count; i++) {
        struct column *column = &table->columns[i];
        if (column->rows.size)
            pad_to_row(column, table->row);
        PyObject *rows = buffer_take(&column->rows);
        if (!rows || PyList_SetItem(list, i, rows) < 0)
            Py_CLEAR(list);
    }
    if (!list)
        return NULL;
    return Py_BuildValue("NNNO", buffer_take(&table->times), buffer_take(&table->classes), list,
                         table->objects);
}

PyObject *read_columns(PyObject *module, PyObject *args) {
    PyObject *sources, *forms;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &sources, &PyTuple_Type, &forms))
        return NULL;
    struct table table = {.maker.types = PyModule_GetState(module)};
    struct merge merge;
    const struct source *event;
    bool ok = merge_init(&merge, sources) && table_init(&table, forms);
    for (enum merged found; ok && (found = merge_next(&merge, &event));)
        ok = found == MERGED_EVENT ? add_row(&table, event) : found == MERGED_LOSS;
    PyObject *result = ok ? table_take(&table) : NULL;
    merge_deinit(&merge);
    table_deinit(&table);
    return result;
}
