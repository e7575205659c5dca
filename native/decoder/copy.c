#include "copy.h"

#include "scan.h"
#include "values.h"

#define EXTENDED_ID 65535

/* What a job's bytes say of each type of event. The flags are as in exports/ctf/metadata.py. */
struct treatment {
    uint32_t id, flags;
};

enum { HAS_TEXT = 1, HAS_STACK = 2, IS_SUSPECT = 4, IS_LEFT_OUT = 8 };

struct copier {
    struct decoder decoder;
    struct buffer out, texts;
    struct cursor uncopied;
    struct span context;
    PyObject *replaced, *stacks;
    uint64_t shift, count, left_out, begin, end, last_stack;
    unsigned flags_seen;
};

static struct span take_uncopied(struct copier *copier) {
    size_t size = (copier->decoder.cursor.position - copier->uncopied.position) / 8;
    return (struct span){cursor_bytes(&copier->uncopied, size), size};
}

/* Gathers a field's texts and arrays of bytes. An array of characters may have anything after its
 * NUL, which no mask would see, so that is not copied. */
static void gather_texts(struct copier *copier, const struct node *node) {
    struct decoder *decoder = &copier->decoder;
    struct span text;
    if (node->kind == KIND_STRUCT) {
        for (size_t i = 0; i < node->branch_count; i++)
            gather_texts(copier, node->branches[i].node);
        return;
    }
    if (node->kind == KIND_ARRAY) {
        for (uint64_t left = read_length(decoder, node); left && !decoder->fault; left--)
            gather_texts(copier, node->branches[0].node);
        return;
    }
    if (node->kind == KIND_STRING) {
        if (!(text.bytes = cursor_string(&decoder->cursor, node->detail, &text.length)))
            text = (struct span){"", decoder_overrun(decoder)};
    } else if (node->kind == KIND_TEXT ||
               (node->kind == KIND_NUMBERS && node->branches[0].node->bits == 8)) {
        text = read_raw(decoder, node);
    } else {
        step_over(decoder, node);
        return;
    }
    size_t rest = node->kind == KIND_TEXT ? text.length - strnlen(text.bytes, text.length) : 0;
    put_bytes(&copier->texts, text.bytes, text.length - rest);
    put_word(&copier->texts, 0, 1);
    if (rest) {
        struct span bytes = take_uncopied(copier);
        put_bytes(&copier->out, bytes.bytes, bytes.length);
        if (!copier->out.failed)
            memset(copier->out.bytes + copier->out.size - rest, 0, rest);
    }
}

/* The first of each copy has the whole time, so that copies can be joined into a packet. */
static void put_header(struct copier *copier, uint32_t id, uint64_t clock) {
    if (copier->count && id < EXTENDED_ID && clock - copier->end <= UINT32_MAX) {
        put_word(&copier->out, id | clock << 16, 6);
    } else {
        put_word(&copier->out, EXTENDED_ID | (uint64_t)id << 16, 6);
        put_word(&copier->out, clock, 8);
    }
    copier->begin = copier->count++ ? copier->begin : clock;
    copier->end = clock;
    put_bytes(&copier->out, copier->context.bytes, copier->context.length);
}

/* The event that was just put ends with its stack's number. */
static bool note_stack(struct copier *copier) {
    uint32_t stack;
    memcpy(&stack, copier->out.bytes + copier->out.size - sizeof stack, sizeof stack);
    if (stack == copier->last_stack)
        return true;
    PyObject *key = PyLong_FromUnsignedLong(le32toh(copier->last_stack = stack)), *clock = NULL;
    int known = key ? PyDict_Contains(copier->stacks, key) : -1;
    if (!known && (clock = PyLong_FromUnsignedLongLong(copier->end)))
        known = PyDict_SetItem(copier->stacks, key, clock) < 0 ? -1 : 1;
    Py_XDECREF(key);
    Py_XDECREF(clock);
    return known > 0;
}

static bool copy_event(struct copier *copier, struct run *run, size_t index) {
    struct decoder *decoder = &copier->decoder;
    const struct entry *entry = &run->entries[index];
    const struct node *payload = entry->class->payload;
    struct treatment how;
    memcpy(&how, run->extra.bytes + entry->class->number * sizeof how, sizeof how);
    if (how.flags & IS_LEFT_OUT) {
        copier->left_out++;
        return true;
    }
    copier->flags_seen |= how.flags;
    put_header(copier, how.id, entry->clock + copier->shift);
    PyObject *other =
        copier->replaced == Py_None ? Py_None : PyList_GetItem(copier->replaced, index);
    struct span bytes;
    if (other == Py_None) {
        run_open_event(run, entry, decoder);
        step_over_scope(decoder, run->stream->context);
        step_over_scope(decoder, entry->class->context);
        copier->uncopied = decoder->cursor;
        if (payload && how.flags & HAS_TEXT)
            gather_texts(copier, payload);
        else
            step_over_scope(decoder, payload);
        bytes = take_uncopied(copier);
    } else if (other && (bytes.bytes = PyBytes_AsString(other))) {
        bytes.length = PyBytes_Size(other);
    } else {
        return false;
    }
    put_bytes(&copier->out, bytes.bytes, bytes.length);
    return !copier->out.failed && !copier->texts.failed && run_close(decoder) &&
           (!(how.flags & HAS_STACK) || note_stack(copier));
}

PyObject *copy_run(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule, *context;
    struct copier copier = {.last_stack = UINT64_MAX};
    uint64_t first, last;
    if (!PyArg_ParseTuple(args, "OS(kk)kO", &capsule, &context, &first, &last, &copier.shift,
                          &copier.replaced))
        return NULL;
    struct run *run = run_of(capsule);
    if (!run || run->extra.length != run->plan->event_count * sizeof(struct treatment))
        return PyErr_Format(PyExc_ValueError, "this is not a run that was scanned for copying");
    copier.context = (struct span){PyBytes_AsString(context), PyBytes_Size(context)};
    bool ok = (copier.stacks = PyDict_New());
    for (size_t i = 0; ok && i < run->count; i++)
        if (first <= run->entries[i].clock && run->entries[i].clock <= last)
            ok = copy_event(&copier, run, i);
    PyObject *events = ok ? buffer_take(&copier.out) : NULL;
    PyObject *texts = events ? buffer_take(&copier.texts) : NULL;
    buffer_deinit(&copier.out);
    buffer_deinit(&copier.texts);
    return Py_BuildValue("NkkkkNNI", events, copier.count, copier.left_out, copier.begin,
                         copier.end, copier.stacks, texts, copier.flags_seen);
}

PyObject *run_clocks(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct run *run = run_of(capsule);
    if (!run || !run->count)
        return PyErr_Format(PyExc_ValueError, "this is not a run with events");
    return Py_BuildValue("kk", run->entries[0].clock, run->entries[run->count - 1].clock);
}

PyObject *run_types(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct run *run = run_of(capsule);
    if (!run)
        return PyErr_Format(PyExc_ValueError, "this is not a run");
    PyObject *numbers = PyList_New(run->count);
    for (size_t i = 0; numbers && i < run->count; i++) {
        PyObject *number = PyLong_FromSize_t(run->entries[i].class->number);
        if (!number || PyList_SetItem(numbers, i, number) < 0)
            Py_CLEAR(numbers);
    }
    return numbers;
}
