#include "values.h"

#include <math.h>

#define REPLACEMENT_CHARACTER 0xfffd

double read_float(struct decoder *decoder, const struct node *node) {
    union {
        uint64_t bits;
        double value;
    } wide = {read_integer(decoder, node)};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    if (node->bits == 64)
        return wide.value;
    if (node->bits == 32 && node->detail == 8)
        return narrow.value;

    int fraction_bits = node->bits - 1 - node->detail, top = (1 << node->detail) - 1;
    uint64_t unit = UINT64_C(1) << fraction_bits, fraction = wide.bits & (unit - 1);
    int exponent = wide.bits >> fraction_bits & top, scale = top / 2 + fraction_bits;
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                  : exponent      ? ldexp(unit + fraction, exponent - scale)
                                  : ldexp(fraction, 1 - scale);
    return wide.bits >> (node->bits - 1) ? -size : size;
}

struct span read_raw(struct decoder *decoder, const struct node *node) {
    uint64_t size = read_length(decoder, node) * (node->branches[0].node->bits / 8);
    const char *bytes = cursor_bytes(&decoder->cursor, size);
    return bytes ? (struct span){bytes, size} : (struct span){"", decoder_overrun(decoder)};
}

static struct span content_of(const struct buffer *buffer) {
    return (struct span){buffer->size ? buffer->bytes : "", buffer->size};
}

static void put_utf8(struct buffer *buffer, uint32_t point) {
    if (point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
        point = REPLACEMENT_CHARACTER;
    unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    put_word(buffer, (more ? 0xff80 >> more : 0) | point >> 6 * more, 1);
    while (more--)
        put_word(buffer, 0x80 | (point >> 6 * more & 0x3f), 1);
}

static struct span from_wide(struct span text, const struct node *node, struct buffer *scratch) {
    struct cursor units;
    cursor_init(&units, text.bytes, text.length, 0, 0, text.length * 8);
    bool big_endian = node->flags & FLAG_BIG_ENDIAN;
    uint64_t point, second;
    scratch->size = 0;
    while (cursor_bits(&units, node->detail * 8, big_endian, &point) && point) {
        struct cursor ahead = units;
        if (node->detail == 2 && point >> 10 == 0xd800 >> 10 &&
            cursor_bits(&ahead, 16, big_endian, &second) && second >> 10 == 0xdc00 >> 10) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (second & 0x3ff));
            units = ahead;
        }
        put_utf8(scratch, point);
    }
    return content_of(scratch);
}

/* For characters that are padded, or straddle bytes. */
static struct span gather(struct decoder *decoder, const struct node *node,
                          struct buffer *scratch) {
    const struct node *element = node->branches[0].node;
    scratch->size = 0;
    for (uint64_t left = read_length(decoder, node); left && align_for(decoder, element); left--)
        put_word(scratch, read_integer(decoder, element), 1);
    return content_of(scratch);
}

struct span read_text(struct decoder *decoder, const struct node *node, struct buffer *scratch) {
    struct span text;
    if (node->kind == KIND_STRING) {
        if (!(text.bytes = cursor_string(&decoder->cursor, node->detail, &text.length)))
            return (struct span){"", decoder_overrun(decoder)};
    } else {
        bool in_place = node->detail > 1 || node->branches[0].node->alignment == 8;
        text = in_place ? read_raw(decoder, node) : gather(decoder, node, scratch);
        if (node->detail == 1)
            text.length = strnlen(text.bytes, text.length);
    }
    return node->detail == 1 ? text : from_wide(text, node, scratch);
}

const struct branch *next_label(const struct node *node, uint64_t value,
                                const struct branch *previous) {
    const struct branch *end = node->branches + node->branch_count;
    if (node->kind == KIND_ENUM) {
        if (!previous)
            return find_branch(node, value);
        return previous + 1 < end && previous[1].low == previous->low ? previous + 1 : NULL;
    }
    for (const struct branch *flag = previous ? previous + 1 : node->branches; flag < end; flag++)
        if (flag->low & value)
            return flag;
    return NULL;
}
