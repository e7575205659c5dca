/* Follows a plan's nodes over a packet: the steps that scanning and every output share.
 *
 * The first fault is kept in the decoder. A read that fails gives zero or nothing, so code that
 * goes on regardless stays in bounds. Each function but step_over expects an aligned cursor. */
#pragma once

#include "plan.h"

#include "cursor.h"

#define HOT static inline __attribute__((always_inline))

/* What bad bytes can cause. forktail/ctf/damage.py has the words for each, in this order. */
enum fault {
    FAULT_NONE,
    FAULT_OVERRUN,
    FAULT_LENGTH,
    FAULT_TAG,
    FAULT_EMPTY,
    FAULT_EVENT_ID,
    FAULT_ZEROED,
    FAULT_TIME,
    FAULT_WIDE,
    FAULT_STREAM_ID,
    FAULT_BACKWARDS, /* the event is whole, but earlier than the one before */
    FAULT_MORE,      /* the packet goes on, and the window does not */
};

/* What the fields with a role held in a packet's header and context. */
struct marks {
    unsigned roles;
    uint64_t values[ROLE_COUNT];
    uint64_t uuid_at, checksum_at;
};

struct decoder {
    struct cursor cursor;
    uint64_t beyond; /* bits of the packet's content after the window */
    uint64_t sight;  /* the end of the bytes at hand, which may include padding */
    uint64_t *registers;
    uint64_t clock, event_id;
    uint64_t header_bits; /* the event's ids and timestamps, or-ed together */
    unsigned clock_width; /* of its last timestamp */
    uint64_t event_start, empty_values;
    struct marks *marks;
    bool thorough; /* go member by member, so as to name the one with the fault */
    enum fault fault;
    uint64_t culprit;      /* the length, tag or id that caused it */
    PyObject *fault_field; /* borrowed */
};

bool decoder_fail(struct decoder *decoder, enum fault fault, uint64_t culprit);
bool decoder_overrun(struct decoder *decoder);

/* Moves past any field, checking it and filling the registers. */
bool step_over(struct decoder *decoder, const struct node *node);

bool step_over_members(struct decoder *decoder, const struct node *node);
uint64_t read_unusual_bits(struct decoder *decoder, const struct node *node, unsigned *bits);
void note_roles(struct decoder *decoder, const struct node *node, uint64_t value, unsigned bits);

static inline bool align_for(struct decoder *decoder, const struct node *node) {
    return cursor_align(&decoder->cursor, node->alignment) || decoder_overrun(decoder);
}

/* A narrow timestamp holds the clock's low bits. If they went down, it wrapped once. */
static inline void advance_clock(struct decoder *decoder, uint64_t value, unsigned bits) {
    decoder->clock += (value - decoder->clock) & (UINT64_MAX >> (64 - bits));
    decoder->clock_width = bits;
}

/* A signed value is extended to 64 bits. */
HOT uint64_t read_integer(struct decoder *decoder, const struct node *node) {
    struct cursor *cursor = &decoder->cursor;
    uint64_t value = 0;
    unsigned bits = node->bits;
    if (!RARELY(!node->mask || cursor->position % 8 || cursor_left(cursor) < 64)) {
        value = ((cursor_peek(cursor) & node->mask) ^ node->sign) - node->sign;
        cursor->position += bits;
        return decoder->registers[node->store] = value;
    }
    if (node->flags & (FLAG_REVERSED | FLAG_VARIABLE))
        value = read_unusual_bits(decoder, node, &bits);
    else if (!cursor_bits(cursor, bits, node->flags & FLAG_BIG_ENDIAN, &value))
        decoder_overrun(decoder);
    if (node->roles == 1 << ROLE_EVENT_ID)
        decoder->header_bits |= decoder->event_id = value;
    else if (node->roles)
        note_roles(decoder, node, value, bits);
    if (node->flags & FLAG_SIGNED) {
        uint64_t sign = UINT64_C(1) << (bits - 1);
        value = (value ^ sign) - sign;
    }
    return decoder->registers[node->store] = value;
}

/* The number of an array's elements, which is never more than the packet has room for. */
uint64_t read_length(struct decoder *decoder, const struct node *array);

static inline uint64_t range_key(const struct node *node, uint64_t value) {
    return node->flags & FLAG_SIGNED ? value ^ UINT64_C(1) << 63 : value;
}

/* The first option or label whose range holds `value`, or NULL. */
static inline const struct branch *find_branch(const struct node *node, uint64_t value) {
    uint64_t key = range_key(node, value);
    size_t low = 0, high = node->branch_count;
    while (high - low > 4) {
        size_t middle = low + (high - low) / 2;
        if (node->branches[middle].high < key)
            low = middle + 1;
        else
            high = middle + 1;
    }
    for (; low < high; low++)
        if (key <= node->branches[low].high)
            return node->branches[low].low <= key ? &node->branches[low] : NULL;
    return NULL;
}

/* What a variant or an optional holds. NULL is a fault only for a variant. */
static inline const struct branch *read_choice(struct decoder *decoder, const struct node *node) {
    const struct branch *option = find_branch(node, decoder->registers[node->load]);
    if (!option && node->kind == KIND_VARIANT)
        decoder_fail(decoder, FAULT_TAG, decoder->registers[node->load]);
    return option;
}

/* Steps over a struct's members, in as few moves as the plan knows. */
HOT bool take_steps(struct decoder *decoder, const struct node *node) {
    if (decoder->thorough)
        return step_over_members(decoder, node);
    for (size_t i = 0, length; i < node->step_count; i++) {
        const struct node *step = node->steps[i];
        if (!align_for(decoder, step))
            return false;
        if (step->kind == KIND_SKIP) {
            if (!cursor_skip(&decoder->cursor, step->min_bits))
                return decoder_overrun(decoder);
        } else if (step->kind == KIND_STRING) {
            if (!cursor_string(&decoder->cursor, step->detail, &length))
                return decoder_overrun(decoder);
        } else if (step->kind <= KIND_BOOLEAN) {
            read_integer(decoder, step);
        } else if (!step_over(decoder, step)) {
            return false;
        }
    }
    return !decoder->fault;
}

/* As step_over, for a struct or for NULL. */
HOT bool step_over_scope(struct decoder *decoder, const struct node *scope) {
    return !scope || (align_for(decoder, scope) && take_steps(decoder, scope));
}

/* These two read a header as if it were of the usual form, which its id may then deny. The first
 * is for a shortcut that `is_one_word`, and a cursor at a byte boundary. */
HOT bool take_header_word(struct cursor *at, const struct shortcut *quick, uint64_t *id,
                          uint64_t *time) {
    if (RARELY(cursor_left(at) < 64))
        return false;
    uint64_t word = cursor_peek(at);
    *id = word & quick->id_mask;
    *time = word >> quick->time_at & quick->time_mask;
    at->position += quick->time_at + quick->time_bits;
    return true;
}

HOT bool take_header_bits(struct cursor *at, const struct shortcut *quick, uint64_t *id,
                          uint64_t *time) {
    return quick->id_bits && cursor_align(at, quick->alignment) &&
           cursor_bits(at, quick->id_bits, quick->big_endian, id) &&
           cursor_skip(at, quick->time_at - quick->id_bits) &&
           cursor_bits(at, quick->time_bits, quick->big_endian, time);
}

HOT bool read_event_header(struct decoder *decoder, const struct stream_class *stream) {
    struct cursor at = decoder->cursor;
    uint64_t id, time;
    const struct shortcut *quick = &stream->shortcut;
    if (!take_header_bits(&at, quick, &id, &time) || id > quick->highest)
        return step_over_scope(decoder, stream->header);
    decoder->cursor.position = at.position;
    decoder->event_id = id;
    decoder->header_bits = id | time;
    advance_clock(decoder, time, quick->time_bits);
    return true;
}
