#include "text.h"

typedef uint64_t loose_word __attribute__((aligned(1), may_alias));

void *memmove(void *to, const void *from, size_t size) {
    char *out = to;
    const char *in = from;
    if ((uintptr_t)out - (uintptr_t)in >= size) {
        for (; size >= 8; size -= 8, out += 8, in += 8)
            *(loose_word *)out = *(const loose_word *)in;
        while (size--)
            *out++ = *in++;
    } else {
        for (; size >= 8; size -= 8)
            *(loose_word *)(out + size - 8) = *(const loose_word *)(in + size - 8);
        while (size--)
            out[size] = in[size];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size) {
    return memmove(to, from, size);
}

void *memset(void *to, int byte, size_t size) {
    char *out = to;
    for (; size >= 8; size -= 8, out += 8)
        *(loose_word *)out = (uint8_t)byte * 0x0101010101010101u;
    while (size--)
        *out++ = byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    for (const uint8_t *a = left, *b = right; size--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

const char *text_after(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

bool text_equal(const char *left, const char *right) {
    const char *rest = text_after(left, right);
    return rest && !*rest;
}

bool text_contains(const char *text, const char *part) {
    while (*text && !text_after(text, part))
        text++;
    return *text;
}

const char *text_basename(const char *path) {
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

uint64_t text_number(const char **text, unsigned base) {
    const char *at = *text;
    while (*at == ' ' || *at == '\t')
        at++;
    uint64_t number = 0;
    for (;; at++) {
        unsigned digit = *at >= 'a' ? *at - 'a' + 10u : *at <= '9' ? *at - (unsigned)'0' : base;
        if (digit >= base)
            break;
        number = number * base + digit;
    }
    *text = at;
    return number;
}

/* Matches one character, and returns the rest of the pattern or NULL. */
static const char *match_one(const char *pattern, uint8_t wanted) {
    if (*pattern == '[') {
        bool negated = pattern[1] == '!', found = false;
        const uint8_t *first = (const uint8_t *)pattern + 1 + negated, *at = first;
        for (; *at && (*at != ']' || at == first); at++) {
            bool range = at[1] == '-' && at[2] && at[2] != ']';
            found |= wanted >= at[0] && wanted <= at[range ? 2 : 0];
            at += range ? 2 : 0;
        }
        if (*at)
            return found != negated ? (const char *)at + 1 : NULL;
    }
    return *pattern == '?' || (uint8_t)*pattern == wanted ? pattern + 1 : NULL;
}

bool text_matches(const char *pattern, const char *text) {
    const char *after_star = NULL, *resume = NULL;
    while (*text) {
        const char *rest;
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = text;
        } else if ((rest = match_one(pattern, *text))) {
            pattern = rest;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++resume;
        } else {
            return false;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}

void text_add(struct text *text, const char *more) {
    if (text->length == text->capacity)
        return;
    while (*more && text->length + 1 < text->capacity)
        text->bytes[text->length++] = *more++;
    text->bytes[text->length] = 0;
}

void text_add_number(struct text *text, uint64_t number) {
    char digits[21], *at = digits + sizeof digits;
    *--at = 0;
    do
        *--at = '0' + number % 10;
    while (number /= 10);
    text_add(text, at);
}

void text_add_field(struct text *text, const char *field) {
    text_add(text, field);
    text->length += text->length < text->capacity;
}
