#include "encode.h"

#include "scan.h"
#include "values.h"

struct encoder {
    struct decoder decoder;
    struct buffer out, scratch;
    const struct node *nodes;
    const char *prefixed; /* by node: whether its length or its choice is written before it */
};

static unsigned size_of(const struct node *integer) {
    return integer->bits > 32 ? 8 : integer->bits > 16 ? 4 : integer->bits > 8 ? 2 : 1;
}

static void encode(struct encoder *encoder, const struct node *node) {
    struct decoder *decoder = &encoder->decoder;
    struct buffer *out = &encoder->out;
    if (!node)
        return;
    bool prefixed = encoder->prefixed[node - encoder->nodes];
    align_for(decoder, node);
    if (node->kind == KIND_BOOLEAN) {
        put_word(out, !!read_integer(decoder, node), 1);
    } else if (node->kind < KIND_BOOLEAN ||
               (node->kind == KIND_FLOAT && node->bits == 32 && node->detail == 8)) {
        put_word(out, read_integer(decoder, node), size_of(node));
    } else if (node->kind == KIND_FLOAT) {
        put_bytes(out, &(double){read_float(decoder, node)}, sizeof(double));
    } else if (node->kind <= KIND_TEXT) {
        struct span text = read_text(decoder, node, &encoder->scratch);
        put_bytes(out, text.bytes, text.length);
        put_word(out, 0, 1);
    } else if (node->kind <= KIND_NUMBERS) {
        uint64_t length = read_length(decoder, node);
        put_word(out, length, prefixed ? 4 : 0);
        while (length--)
            encode(encoder, node->branches[0].node);
    } else if (node->kind == KIND_STRUCT) {
        for (size_t i = 0; i < node->branch_count; i++) {
            const struct node *member = node->branches[i].node;
            member->roles ? (void)step_over(decoder, member) : encode(encoder, member);
        }
    } else {
        const struct branch *option = read_choice(decoder, node);
        put_word(out, option ? (size_t)(option - node->branches) : node->branch_count,
                 prefixed ? 4 : 0);
        encode(encoder, option ? option->node : NULL);
    }
}

static PyObject *take(struct encoder *encoder) {
    return !encoder->scratch.failed && run_close(&encoder->decoder) ? buffer_take(&encoder->out)
                                                                    : NULL;
}

PyObject *encode_run(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "O", &capsule))
        return NULL;
    struct run *run = run_of(capsule);
    if (!run || run->extra.length != run->plan->node_count)
        return PyErr_Format(PyExc_ValueError, "this is not a run that was scanned for encoding");
    struct encoder encoder = {.nodes = run->plan->nodes, .prefixed = run->extra.bytes};
    run_open_packet(run, &encoder.decoder);
    encode(&encoder, run->stream->packet_context);
    PyObject *context = take(&encoder);
    for (size_t i = 0; context && i < run->count && !encoder.decoder.fault; i++) {
        const struct entry *entry = &run->entries[i];
        put_word(&encoder.out, entry->class - run->stream->events, 4);
        put_word(&encoder.out, entry->clock, run->stream->frequency ? 8 : 0);
        run_open_event(run, entry, &encoder.decoder);
        encode(&encoder, run->stream->context);
        encode(&encoder, entry->class->context);
        encode(&encoder, entry->class->payload);
    }
    PyObject *events = context ? take(&encoder) : NULL;
    buffer_deinit(&encoder.out);
    buffer_deinit(&encoder.scratch);
    return Py_BuildValue("NNkkk", context, events, run->count,
                         run->count ? run->entries[0].clock : 0,
                         run->count ? run->entries[run->count - 1].clock : 0);
}
