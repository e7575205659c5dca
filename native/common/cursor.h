/* A bounds-checked reader. A read past the end yields zero and sets `failed`, which stays set, so
 * a parser checks once after a run of reads. No state of its own: safe anywhere. */
#pragma once

#include "compiler.h"

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline size_t cursor_left(const struct cursor *cursor) {
    return cursor->failed ? 0 : (size_t)(cursor->end - cursor->at);
}

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size) {
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor->failed = true;
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* A little-endian integer of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size) {
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    while (bytes && size--)
        value = value << 8 | bytes[size];
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size) {
    unsigned spare = 64 - 8 * size;
    return (int64_t)(cursor_unsigned(cursor, size) << spare) >> spare;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_unsigned(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 57 ? value | ~0ull << (shift + 7) : value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor) {
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor) {
    return (int64_t)cursor_leb128(cursor, true);
}

/* A NUL-terminated string, or "" if it does not end in time. */
static inline const char *cursor_string(struct cursor *cursor) {
    const char *text = (const char *)cursor->at;
    while (cursor_unsigned(cursor, 1))
        ;
    return cursor->failed ? "" : text;
}
