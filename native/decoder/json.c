/* One JSON object for each event. */
#include "print.h"

#include <math.h>

static void put_field(struct printer *printer, const struct node *node);

static void put_integer(struct buffer *out, const struct node *node, uint64_t value) {
    put_signed(out, node->flags & FLAG_SIGNED ? (__int128)(int64_t)value : value);
}

static void put_labelled(struct buffer *out, const struct node *node, uint64_t value) {
    PUT(out, "{\"value\":");
    put_integer(out, node, value);
    PUT(out, ",\"labels\":[");
    for (const struct branch *label = next_label(node, value, NULL); label;) {
        put_quoted(out, label->name.bytes, label->name.length, QUOTE_JSON);
        if ((label = next_label(node, value, label)))
            PUT(out, ",");
    }
    PUT(out, "]}");
}

/* JSON has no number for these three, so they are the strings that JavaScript and Python parse. */
static void put_float(struct buffer *out, double value) {
    if (isnan(value))
        PUT(out, "\"NaN\"");
    else if (isinf(value))
        value < 0 ? PUT(out, "\"-Infinity\"") : PUT(out, "\"Infinity\"");
    else
        put_double(out, value, 'r', 0, Py_DTSF_ADD_DOT_0);
}

/* Adds members to an open object. `follows` and the result say whether it has any. */
static bool put_members(struct printer *printer, const struct node *node, bool follows) {
    if (node)
        align_for(&printer->decoder, node);
    for (size_t i = 0; node && i < node->branch_count; i++) {
        const struct branch *member = &node->branches[i];
        if (member->node->roles) {
            step_over(&printer->decoder, member->node);
            continue;
        }
        follows ? PUT(&printer->out, ",\"") : PUT(&printer->out, "\"");
        put_name(&printer->out, &member->name, QUOTE_JSON);
        PUT(&printer->out, "\":");
        put_field(printer, member->node);
        follows = true;
    }
    return follows;
}

static void put_field(struct printer *printer, const struct node *node) {
    struct decoder *decoder = &printer->decoder;
    struct buffer *out = &printer->out;
    const struct branch *option;
    struct span span;
    align_for(decoder, node);
    switch (node->kind) {
    case KIND_INTEGER:
        put_integer(out, node, read_integer(decoder, node));
        break;
    case KIND_ENUM:
    case KIND_BIT_MAP:
        put_labelled(out, node, read_integer(decoder, node));
        break;
    case KIND_BOOLEAN:
        read_integer(decoder, node) ? PUT(out, "true") : PUT(out, "false");
        break;
    case KIND_FLOAT:
        put_float(out, read_float(decoder, node));
        break;
    case KIND_STRING:
    case KIND_TEXT:
        span = read_text(decoder, node, &printer->scratch);
        put_quoted(out, span.bytes, span.length, QUOTE_JSON);
        break;
    case KIND_BLOB:
    case KIND_ARRAY:
    case KIND_NUMBERS:
        PUT(out, "[");
        for (uint64_t left = read_length(decoder, node); left; left--) {
            put_field(printer, node->branches[0].node);
            if (left > 1)
                PUT(out, ",");
        }
        PUT(out, "]");
        break;
    case KIND_STRUCT:
        PUT(out, "{");
        put_members(printer, node, false);
        PUT(out, "}");
        break;
    default:
        option = read_choice(decoder, node);
        option ? put_field(printer, option->node) : PUT(out, "null");
    }
}

void json_packet(struct printer *printer, const struct run *run) {
    put_members(printer, run->stream->packet_context, false);
}

void json_event(struct printer *printer, const struct source *event, struct span packet) {
    const struct run *run = event->run;
    const struct event_class *class = event->entry->class;
    struct buffer *out = &printer->out;
    PUT(out, "{\"time_ns\":");
    run->stream->frequency ? put_signed(out, event->time) : PUT(out, "null");
    PUT(out, ",\"name\":\"");
    put_name(out, &class->name, QUOTE_JSON);
    PUT(out, "\",\"context\":{");
    put_bytes(out, packet.bytes, packet.length);
    put_members(printer, class->context, put_members(printer, run->stream->context, packet.length));
    PUT(out, "},\"fields\":{");
    put_members(printer, class->payload, false);
    PUT(out, "}");
    put_bytes(out, run->extra.bytes, run->extra.length);
    PUT(out, "}\n");
}
