/* The text of babeltrace2. */
#include "print.h"

#include <time.h>

#include "digits.h"

#define LAST_SECOND_OF_9999 253402300799
/* For a brief name or an index, a number, and the punctuation around them. */
#define FIELD_ROOM (2 * DIGITS_ROOM + 16)

static void put_field(struct printer *printer, const struct node *node);

static void put_integer(struct buffer *out, const struct node *node, uint64_t value) {
    unsigned shift = node->detail == 16 ? 4 : node->detail == 8 ? 3 : node->detail == 2;
    if (!shift) {
        if (node->flags & FLAG_SIGNED)
            put_signed(out, (int64_t)value);
        else
            put_unsigned(out, value);
        return;
    }
    /* A negative number is shown in two's complement, in whole digits. */
    unsigned bits = (node->bits + shift - 1) / shift * shift;
    if (bits < 64)
        value &= (UINT64_C(1) << bits) - 1;
    put_bytes(out, shift == 1 ? "0b" : "0x", shift == 3 ? 1 : 2);
    put_digits(out, value, shift, shift == 1 ? bits : 1);
}

static void put_labelled(struct buffer *out, const struct node *node, uint64_t value) {
    const struct branch *label = next_label(node, value, NULL);
    PUT(out, "( ");
    if (!label && node->kind == KIND_ENUM)
        PUT(out, "<unknown>");
    else if (!label)
        PUT(out, "<none>");
    while (label) {
        put_quoted(out, label->name.bytes, label->name.length, QUOTE_C);
        if ((label = next_label(node, value, label)))
            PUT(out, ", ");
    }
    PUT(out, " : container = ");
    put_integer(out, node, value);
    PUT(out, " )");
}

/* Ends what was written from the buffer's room up to `at` with a field's value. The usual kinds
 * take no further call. */
HOT void put_value(struct printer *printer, char *at, const struct node *node) {
    struct decoder *decoder = &printer->decoder;
    struct buffer *out = &printer->out;
    if (node->kind == KIND_INTEGER && node->detail == 10) {
        align_for(decoder, node);
        uint64_t value = read_integer(decoder, node);
        if (node->flags & FLAG_SIGNED && (int64_t)value < 0)
            at = SPELL(at, "-"), value = -value;
        buffer_end_at(out, spell_unsigned(at, value));
        return;
    }
    buffer_end_at(out, at);
    size_t length;
    const char *text;
    if (node->kind == KIND_STRING && node->detail == 1 && align_for(decoder, node) &&
        (text = cursor_string(&decoder->cursor, 1, &length)))
        put_quoted(out, text, length, QUOTE_C);
    else
        put_field(printer, node);
}

/* Returns how many members it showed. One with a role is about the packet, and is left out. */
static size_t put_struct(struct printer *printer, const struct node *node) {
    struct buffer *out = &printer->out;
    size_t shown = 0;
    align_for(&printer->decoder, node);
    const struct branch *member = node->branches;
    for (size_t left = node->branch_count; left; left--, member++) {
        if (member->node->roles) {
            step_over(&printer->decoder, member->node);
            continue;
        }
        char *at = buffer_room(out, FIELD_ROOM);
        if (!at)
            return shown;
        at = shown++ ? SPELL(at, ", ") : SPELL(at, "{ ");
        if (member->name.brief) {
            at = spell_name(at, &member->name);
        } else {
            buffer_end_at(out, at);
            put_name(out, &member->name, QUOTE_NAME);
            if (!(at = buffer_room(out, FIELD_ROOM)))
                return shown;
        }
        put_value(printer, SPELL(at, " = "), member->node);
    }
    shown ? PUT(out, " }") : PUT(out, "{ }");
    return shown;
}

static void put_array(struct printer *printer, const struct node *node) {
    struct buffer *out = &printer->out;
    uint64_t length = read_length(&printer->decoder, node);
    PUT(out, "[");
    char *at;
    for (uint64_t i = 0; i < length && (at = buffer_room(out, FIELD_ROOM)); i++) {
        at = spell_unsigned(i ? SPELL(at, ", [") : SPELL(at, " ["), i);
        put_value(printer, SPELL(at, "] = "), node->branches[0].node);
    }
    PUT(out, " ]");
}

static void put_blob(struct buffer *out, struct span blob) {
    PUT(out, "{ ");
    for (size_t i = 0; i < blob.length; i++) {
        put_digits(out, (unsigned char)blob.bytes[i], 4, 2);
        PUT(out, " ");
    }
    PUT(out, "}");
}

static void put_field(struct printer *printer, const struct node *node) {
    struct decoder *decoder = &printer->decoder;
    struct buffer *out = &printer->out;
    const struct branch *option;
    struct span text;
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
        put_double(out, read_float(decoder, node), 'g', 6, 0);
        break;
    case KIND_STRING:
    case KIND_TEXT:
        text = read_text(decoder, node, &printer->scratch);
        put_quoted(out, text.bytes, text.length, QUOTE_C);
        break;
    case KIND_BLOB:
        put_blob(out, read_raw(decoder, node));
        break;
    case KIND_ARRAY:
    case KIND_NUMBERS:
        put_array(printer, node);
        break;
    case KIND_STRUCT:
        put_struct(printer, node);
        break;
    default:
        if ((option = read_choice(decoder, node))) {
            PUT(out, "{ ");
            put_field(printer, option->node);
            PUT(out, " }");
        } else {
            PUT(out, "<none>");
        }
    }
}

static void put_seconds(struct buffer *out, nanoseconds time) {
    if (time < 0) {
        PUT(out, "-");
        time = -time;
    }
    bool narrow = time <= UINT64_MAX; /* 128-bit division is a slow call */
    put_signed(out, narrow ? (uint64_t)time / GIGAHERTZ : time / GIGAHERTZ);
    PUT(out, ".");
    put_padded(out, narrow ? (uint64_t)time % GIGAHERTZ : time % GIGAHERTZ, 9);
}

/* False for a time that no calendar should be asked about. */
static bool spell_second(struct printer *printer, nanoseconds time) {
    if (printer->clock_length && time >= printer->second && time < printer->second + GIGAHERTZ)
        return true;
    if (time < 0 || time / GIGAHERTZ > LAST_SECOND_OF_9999)
        return false;
    struct tm parts;
    time_t second = time / GIGAHERTZ;
    if (!(printer->style & STYLE_UTC ? gmtime_r : localtime_r)(&second, &parts))
        return false;
    printer->second = (nanoseconds)second * GIGAHERTZ;
    printer->clock_length = strftime(printer->clock, sizeof printer->clock,
                                     printer->style & STYLE_DATE ? "%F %T." : "%T.", &parts);
    return true;
}

/* For the usual style, and an event that follows the one before within the same second. */
static inline bool put_next_time(struct printer *printer, nanoseconds time) {
    unsigned __int128 within = time - printer->second;
    char *at;
    if (!printer->is_in_second || within >= GIGAHERTZ || (uint32_t)within < printer->within ||
        !(at = buffer_room(&printer->out, sizeof printer->clock + 2 * DIGITS_ROOM)))
        return false;
    uint32_t delta = within - printer->within;
    size_t length = printer->clock_length;
    printer->previous = time, printer->within = within;
    at = SPELL(at, "[");
    memcpy(at, printer->clock, sizeof printer->clock);
    at = spell_nine(at + length, within);
    at = delta < 1000 ? spell_three(SPELL(at, "] (+0.000000"), delta)
                      : spell_nine(SPELL(at, "] (+0."), delta);
    buffer_end_at(&printer->out, SPELL(at, ") "));
    return true;
}

static __attribute__((noinline)) void put_time(struct printer *printer,
                                               const struct source *event) {
    struct buffer *out = &printer->out;
    bool cycles = printer->style & STYLE_CYCLES;
    nanoseconds time = cycles ? event->entry->clock : event->time;
    printer->is_in_second = false;
    PUT(out, "[");
    if (cycles) {
        put_padded(out, time, 20);
    } else if (printer->style & STYLE_SECONDS || !spell_second(printer, time)) {
        put_seconds(out, time);
    } else {
        put_bytes(out, printer->clock, printer->clock_length);
        put_padded(out, printer->within = time - printer->second, 9);
        printer->is_in_second = !(printer->style & STYLE_NO_DELTA);
    }
    PUT(out, "] ");
    if (printer->style & STYLE_NO_DELTA)
        return;
    nanoseconds delta = time - printer->previous, size = delta < 0 ? -delta : delta;
    put_bytes(out, printer->has_previous && delta < 0 ? "(-" : "(+", 2);
    if (!printer->has_previous)
        put_bytes(out, cycles ? "????????????" : "?.?????????", cycles ? 12 : 11);
    else if (cycles)
        put_padded(out, size, 12);
    else
        put_seconds(out, size);
    PUT(out, ") ");
    printer->has_previous = true;
    printer->previous = time;
}

void text_packet(struct printer *printer, const struct run *run) {
    if (run->stream->packet_context && !put_struct(printer, run->stream->packet_context))
        printer->out.size = 0;
}

static inline void put_heading(struct printer *printer, struct span origin, const struct name *name,
                               struct span packet) {
    struct buffer *out = &printer->out;
    bool in_color = printer->style & STYLE_COLOR;
    char *at;
    if (name->brief && !in_color &&
        (at = buffer_room(out, origin.length + FIELD_ROOM + packet.length))) {
        at = SPELL(spell_name(spell_bytes(at, origin.bytes, origin.length), name), ": ");
        buffer_end_at(out, spell_bytes(at, packet.bytes, packet.length));
        return;
    }
    put_bytes(out, origin.bytes, origin.length);
    if (in_color)
        PUT(out, "\033[1m");
    put_name(out, name, QUOTE_NAME);
    if (in_color)
        PUT(out, "\033[0m");
    PUT(out, ": ");
    put_bytes(out, packet.bytes, packet.length);
}

/* `follows` and the result say whether any scope has been shown. */
static inline bool put_scope(struct printer *printer, const struct node *scope, bool follows) {
    if (scope && follows)
        PUT(&printer->out, ", ");
    if (scope)
        put_struct(printer, scope);
    return follows || scope;
}

void text_event(struct printer *printer, const struct source *event, struct span packet) {
    const struct run *run = event->run;
    const struct event_class *class = event->entry->class;
    struct buffer *out = &printer->out;
    if (run->stream->frequency && !put_next_time(printer, event->time))
        put_time(printer, event);
    put_heading(printer, run->extra, &class->name, packet);
    bool follows = put_scope(printer, run->stream->context, packet.length);
    put_scope(printer, class->payload, put_scope(printer, class->context, follows));
    PUT(out, "\n");
}
