#include "walk.h"

/* The packet's end puts no bound on values that take no bits. An event may hold this many, and one
 * more for each bit that it does take, so time and memory stay in proportion to the packet. */
#define SPARE_EMPTY_VALUES 1024

bool decoder_fail(struct decoder *decoder, enum fault fault, uint64_t culprit) {
    if (!decoder->fault) {
        decoder->fault = fault;
        decoder->culprit = culprit;
    }
    return false;
}

bool decoder_overrun(struct decoder *decoder) {
    return decoder_fail(decoder, decoder->beyond ? FAULT_MORE : FAULT_OVERRUN, 0);
}

static uint64_t read_leb128(struct decoder *decoder, bool is_signed, unsigned *bits) {
    uint64_t value = 0, byte = 0x80;
    for (*bits = 0; byte & 0x80; *bits += 7) {
        if (!cursor_bits(&decoder->cursor, 8, false, &byte)) {
            *bits = 64;
            return decoder_overrun(decoder);
        }
        if (*bits == 63) { /* the tenth byte has room for one bit */
            *bits = 64;
            if (byte && byte != (is_signed ? 0x7f : 1))
                return decoder_fail(decoder, FAULT_WIDE, 0);
            return value | byte << 63;
        }
        value |= (byte & 0x7f) << *bits;
    }
    return value;
}

uint64_t read_unusual_bits(struct decoder *decoder, const struct node *node, unsigned *bits) {
    if (node->flags & FLAG_VARIABLE)
        return read_leb128(decoder, node->flags & FLAG_SIGNED, bits);
    uint64_t value = 0, reversed = 0;
    if (!cursor_bits(&decoder->cursor, node->bits, node->flags & FLAG_BIG_ENDIAN, &value))
        decoder_overrun(decoder);
    for (unsigned i = 0; i < node->bits; i++, value >>= 1)
        reversed = reversed << 1 | (value & 1);
    return reversed;
}

static void mark(struct marks *marks, unsigned roles, uint64_t value, uint64_t start) {
    marks->roles |= roles;
    if (roles & 1 << ROLE_CHECKSUM)
        marks->checksum_at = start;
    for (; roles; roles &= roles - 1)
        marks->values[__builtin_ctz(roles)] = value;
}

void note_roles(struct decoder *decoder, const struct node *node, uint64_t value, unsigned bits) {
    if (decoder->marks) {
        mark(decoder->marks, node->roles, value, decoder->cursor.position - bits);
        return;
    }
    decoder->header_bits |= value;
    if (node->roles & 1 << ROLE_EVENT_ID)
        decoder->event_id = value;
    if (node->roles & 1 << ROLE_CLOCK)
        advance_clock(decoder, value, bits);
}

uint64_t read_length(struct decoder *decoder, const struct node *array) {
    uint64_t length = array->load ? decoder->registers[array->load] : array->length;
    uint64_t each = array->branches[0].node->min_bits, left = cursor_left(&decoder->cursor);
    unsigned __int128 bits = (unsigned __int128)length * (each ? each : 1);
    if (bits > left + decoder->beyond + (each ? 0 : SPARE_EMPTY_VALUES))
        return decoder_fail(decoder, array->load || !each ? FAULT_LENGTH : FAULT_OVERRUN, length);
    return each && bits > left ? decoder_overrun(decoder) : length;
}

static bool step_over_array(struct decoder *decoder, const struct node *node) {
    const struct node *element = node->branches[0].node;
    if (node->roles & 1 << ROLE_UUID && decoder->marks) {
        decoder->marks->roles |= 1 << ROLE_UUID;
        decoder->marks->uuid_at = decoder->cursor.position;
    }
    uint64_t length = read_length(decoder, node);
    if (element->flags & FLAG_FIXED && length) {
        unsigned __int128 padding = -element->min_bits & (element->alignment - 1);
        unsigned __int128 bits = padding * (length - 1) + element->min_bits * length;
        return (bits <= UINT64_MAX && cursor_skip(&decoder->cursor, bits)) ||
               decoder_overrun(decoder);
    }
    while (length && step_over(decoder, element))
        length--;
    return !decoder->fault;
}

bool step_over_members(struct decoder *decoder, const struct node *node) {
    for (size_t i = 0; i < node->branch_count; i++) {
        if (step_over(decoder, node->branches[i].node))
            continue;
        if (!decoder->fault_field)
            decoder->fault_field = node->branches[i].name.object;
        return false;
    }
    return true;
}

bool step_over(struct decoder *decoder, const struct node *node) {
    if (!align_for(decoder, node))
        return false;
    const struct branch *option;
    while (node->kind >= KIND_VARIANT && (option = read_choice(decoder, node)))
        if (!align_for(decoder, node = option->node))
            return false;
    uint64_t start = decoder->cursor.position;
    size_t length;
    if (node->kind == KIND_STRUCT)
        take_steps(decoder, node);
    else if (node->kind <= KIND_FLOAT)
        read_integer(decoder, node);
    else if (node->kind == KIND_STRING && !cursor_string(&decoder->cursor, node->detail, &length))
        decoder_overrun(decoder);
    else if (node->kind > KIND_STRING && node->kind <= KIND_NUMBERS)
        step_over_array(decoder, node);
    if (decoder->cursor.position == start &&
        ++decoder->empty_values > SPARE_EMPTY_VALUES + (start - decoder->event_start))
        decoder_fail(decoder, FAULT_EMPTY, 0);
    return !decoder->fault;
}
