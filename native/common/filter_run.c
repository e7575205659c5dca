#include "filter.h"

#define SIGN (1ull << 63)
#define REAL_ONE (0x3ffull << 52)
#define REAL_INFINITY (0x7ffull << 52)

/* The double nearest to magnitude * 2^exponent, which must be in its normal range. */
static uint64_t make_real(bool is_negative, uint64_t magnitude, int exponent) {
    if (!magnitude)
        return 0;
    int shift = __builtin_clzll(magnitude);
    magnitude <<= shift;
    uint64_t bits = ((uint64_t)(exponent - shift + 63 + 1022) << 52) + (magnitude >> 11);
    return (bits + ((magnitude & 0x7ff) + (bits & 1) > 0x400)) | (is_negative ? SIGN : 0);
}

static uint64_t widen_real(uint32_t bits) {
    uint32_t exponent = bits >> 23 & 0xff, fraction = bits & 0x7fffff;
    if (exponent == 0xff)
        return (uint64_t)(bits >> 31) << 63 | REAL_INFINITY | fraction;
    return make_real(bits >> 31, fraction | !!exponent << 23, (int)MAX(exponent, 1) - 150);
}

static unsigned integer_order(int64_t left, int64_t right) {
    return left < right ? ORDER_LESS : left > right ? ORDER_GREATER : ORDER_EQUAL;
}

/* An integer that sorts as the number does among doubles, or INT64_MIN for a NaN. */
static NOINLINE int64_t real_rank(uint64_t value, char type) {
    if (type == FILTER_INTEGER)
        value = make_real(value >> 63, value >> 63 ? -value : value, 0);
    uint64_t magnitude = value & ~SIGN;
    return magnitude > REAL_INFINITY ? SIGN : value & SIGN ? -magnitude : magnitude;
}

struct run {
    const uint8_t *bytes;
    size_t count;
};

/* As it would be recorded, but whole. */
static struct run text_of(uint64_t value) {
    const uint64_t *words = (const uint64_t *)(uintptr_t)value;
    if (!(uintptr_t)words[0])
        return (struct run){(const uint8_t *)"(null)", SIZE_MAX};
    return (struct run){(const uint8_t *)(uintptr_t)words[0],
                        words[1] > INT64_MAX ? 0 : MIN(words[1], SIZE_MAX)};
}

static uint8_t letter_at(struct run text, size_t index) {
    return index < text.count ? text.bytes[index] : 0;
}

static bool fits_pattern(const uint8_t *pattern, struct run text) {
    const uint8_t *after_star = NULL;
    for (size_t at = 0, resume = 0;;) {
        uint8_t letter = letter_at(text, at);
        if (*pattern == FILTER_STAR) {
            if (!*(after_star = ++pattern))
                return true;
            resume = at;
        } else if (!letter) {
            return !*pattern;
        } else if (*pattern == letter) {
            pattern++, at++;
        } else if ((pattern = after_star)) {
            at = ++resume;
        } else {
            return false;
        }
    }
}

static NOINLINE unsigned text_order(const struct filter_step *step, struct run left,
                                    struct run right) {
    bool is_left = step->type == FILTER_PATTERN;
    if (is_left || step->right_type == FILTER_PATTERN)
        return fits_pattern(is_left ? left.bytes : right.bytes, is_left ? right : left)
                   ? ORDER_EQUAL
                   : ORDER_NONE;
    size_t at = 0;
    while (letter_at(left, at) && letter_at(left, at) == letter_at(right, at))
        at++;
    return integer_order(letter_at(left, at), letter_at(right, at));
}

static unsigned order(const struct filter_step *step, uint64_t left, uint64_t right) {
    if (step->type == FILTER_TEXT || step->type == FILTER_PATTERN)
        return text_order(step, text_of(left), text_of(right));
    if (step->type == FILTER_REAL || step->right_type == FILTER_REAL) {
        left = real_rank(left, step->type);
        right = real_rank(right, step->right_type);
        if (left == SIGN || right == SIGN)
            return ORDER_NONE;
    }
    return integer_order(left, right);
}

/* Returns false if the array has no such item. Text is loaded as the place of its run. */
static bool load(const struct filter_step *step, const uint64_t *words, uint64_t *out) {
    uint64_t value = *(words += step->word);
    if (step->is_item) {
        if (!(uintptr_t)value || words[1] > INT64_MAX || step->values[0] >= words[1])
            return false;
        const uint8_t *item = (const uint8_t *)(uintptr_t)(value + step->values[0] * step->size);
        for (size_t i = 0; i < step->size; i++)
            value = value << 8 | item[step->is_swapped ? i : step->size - 1 - i];
    }
    unsigned spare = 64 - 8 * step->size; /* bits that would not be recorded */
    if (step->type == 's')
        *out = (uintptr_t)words;
    else if (step->type == 'f')
        *out = spare ? widen_real(value) : value;
    else if (step->type == 'e')
        *out = value;
    else
        *out = step->type == 'i' ? (uint64_t)((int64_t)(value << spare) >> spare)
                                 : value << spare >> spare;
    return true;
}

/* LTTng casts a side of && or || to an integer, so 0.5 is false there. */
static uint64_t as_condition(const struct filter_step *step, uint64_t value) {
    return step->type == FILTER_REAL ? (value & ~SIGN) >= REAL_ONE : value;
}

bool filter_passes(const struct filter *filter, const uint64_t *words, const uint64_t *context) {
    uint64_t stack[FILTER_DEPTH + 1], *below = stack, top = 0;
    if (!filter->fits)
        return false;
    const struct filter_step *end = filter->steps + filter->step_count;
    for (const struct filter_step *step = filter->steps; step < end; step++) {
        switch (step->operation) {
        case FILTER_INTEGER:
        case FILTER_REAL:
            *below++ = top, top = step->values[0];
            break;
        case FILTER_TEXT:
        case FILTER_PATTERN:
            *below++ = top, top = (uintptr_t)step->values;
            break;
        case FILTER_FIELD:
        case FILTER_CONTEXT:
            *below++ = top;
            if (!load(step, step->operation == FILTER_FIELD ? words : context, &top))
                return false;
            break;
        case FILTER_MINUS:
            top = step->type == FILTER_REAL ? top ^ SIGN : -top;
            break;
        case FILTER_NOT:
            top = !(step->type == FILTER_REAL ? top & ~SIGN : top);
            break;
        case FILTER_INVERT:
            top = ~top;
            break;
        case FILTER_LEFT:
        case FILTER_RIGHT:
            if (top > 63)
                return false;
            top = step->operation == FILTER_LEFT ? *--below << top : *--below >> top;
            break;
        case FILTER_BIT_AND:
            top &= *--below;
            break;
        case FILTER_BIT_XOR:
            top ^= *--below;
            break;
        case FILTER_BIT_OR:
            top |= *--below;
            break;
        case FILTER_COMPARE:
            top = (order(step, *--below, top) & step->values[0]) != 0;
            break;
        case FILTER_AND:
        case FILTER_OR:
            top = as_condition(step, top) != 0;
            if (top == (step->operation == FILTER_OR))
                step = filter->steps + step->values[0];
            break;
        case FILTER_JOIN:
            below--, top = as_condition(step, top);
            break;
        case FILTER_REQUIRE:
            if (!top)
                return false;
            below = stack;
        }
    }
    return true;
}
