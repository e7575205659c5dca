/* The only code that touches a packet's bytes.
 *
 * A cursor sees a window of a packet. Positions count bits from the window's start, and
 * position <= end always holds. A call that would pass the end returns false or NULL and leaves the
 * cursor where it was. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define RARELY(condition) __builtin_expect(!!(condition), 0)

struct span {
    const char *bytes;
    size_t length;
};

struct cursor {
    const uint8_t *data;
    uint64_t position;
    uint64_t end;
    uint64_t origin; /* where the packet starts, modulo 2^64: alignment counts from there */
};

static inline bool cursor_init(struct cursor *cursor, const void *data, uint64_t bytes,
                               uint64_t origin, uint64_t position, uint64_t end) {
    *cursor = (struct cursor){data, position, end, origin};
    return position <= end && end <= bytes * 8 && origin % 8 == 0;
}

static inline uint64_t cursor_left(const struct cursor *cursor) {
    return cursor->end - cursor->position;
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t bits) {
    if (RARELY(bits > cursor_left(cursor)))
        return false;
    cursor->position += bits;
    return true;
}

/* `alignment` is a power of two. */
static inline bool cursor_align(struct cursor *cursor, uint64_t alignment) {
    uint64_t padding = (cursor->origin - cursor->position) & (alignment - 1);
    /* A branch that is nearly always predicted keeps this sum off the path to the next field. */
    return __builtin_expect(!padding, 1) || cursor_skip(cursor, padding);
}

/* The next 64 bits as a little-endian word. They must be there, and start at a byte boundary. */
static inline uint64_t cursor_peek(const struct cursor *cursor) {
    uint64_t word;
    memcpy(&word, cursor->data + cursor->position / 8, sizeof word);
    return le64toh(word);
}

/* Whether so many bits can be read with one load. */
static inline bool cursor_has_word(const struct cursor *cursor, unsigned bits) {
    return cursor->position % 8 + bits <= 64 && cursor_left(cursor) >= 64;
}

/* Reads 1 to 64 bits. Little-endian fields fill a byte from its low bit, big-endian from its high.
 */
static inline __attribute__((always_inline)) bool cursor_bits(struct cursor *cursor, unsigned bits,
                                                              bool big_endian, uint64_t *value) {
    const uint8_t *byte = cursor->data + cursor->position / 8;
    unsigned used = cursor->position % 8;
    if (__builtin_expect(cursor_has_word(cursor, bits), 1)) {
        uint64_t word;
        memcpy(&word, byte, sizeof word);
        word = big_endian ? be64toh(word) << used : le64toh(word) << (64 - used - bits);
        *value = word >> (64 - bits);
    } else if (bits > cursor_left(cursor)) {
        return false;
    } else {
        *value = 0;
        for (unsigned done = 0; done < bits; byte++, used = 0) {
            unsigned take = bits - done < 8 - used ? bits - done : 8 - used;
            uint64_t part = (*byte >> (big_endian ? 8 - used - take : used)) & ((1u << take) - 1);
            *value = big_endian ? *value << take | part : *value | part << done;
            done += take;
        }
    }
    cursor->position += bits;
    return true;
}

/* Takes `count` bytes, from a byte boundary. */
static inline const char *cursor_bytes(struct cursor *cursor, uint64_t count) {
    if (RARELY(count > cursor_left(cursor) / 8))
        return NULL;
    const char *start = (const char *)cursor->data + cursor->position / 8;
    cursor->position += count * 8;
    return start;
}

/* The lowest bit that is set is the top one of the first of eight bytes that is zero. */
static inline uint64_t zero_bytes(const char *bytes) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    word = le64toh(word);
    return (word - ones) & ~word & ones << 7;
}

/* As strnlen. Most strings in a trace end within two words, sooner than a call would return. */
static inline size_t text_length(const char *text, size_t room) {
    if (!RARELY(room < 16)) {
        uint64_t zeros;
        if ((zeros = zero_bytes(text)))
            return (unsigned)__builtin_ctzll(zeros) / 8;
        if (!RARELY(!(zeros = zero_bytes(text + 8))))
            return 8 + (size_t)((unsigned)__builtin_ctzll(zeros) / 8);
    }
    return strnlen(text, room);
}

/* Takes a string of `unit`-byte code units and its NUL, from a byte boundary. `length` counts
 * bytes, and leaves the NUL out. */
static inline __attribute__((always_inline)) const char *
cursor_string(struct cursor *cursor, unsigned unit, size_t *length) {
    const char *start = (const char *)cursor->data + cursor->position / 8;
    size_t room = cursor_left(cursor) / 8, at = 0;
    if (unit == 1)
        at = text_length(start, room);
    else
        while (at + unit <= room && memcmp(start + at, "\0\0\0", unit))
            at += unit;
    *length = at;
    return cursor_bytes(cursor, (uint64_t)at + unit);
}

/* Skips a string of bytes, unless it may end in the last eight before the end. */
static inline bool cursor_skip_string(struct cursor *cursor) {
    for (uint64_t at = cursor->position; !RARELY(cursor->end - at < 64); at += 64) {
        uint64_t zeros = zero_bytes((const char *)cursor->data + at / 8);
        if (zeros) {
            cursor->position = at + 1 + (unsigned)__builtin_ctzll(zeros);
            return true;
        }
    }
    return false;
}

/* How many whole bytes are zero from bit `position` on, up to `most`. */
static inline uint64_t cursor_zeros_after(const struct cursor *cursor, uint64_t position,
                                          uint64_t most) {
    uint64_t first = (position + 7) / 8, count = 0;
    while (count < most && first + count < cursor->end / 8 && !cursor->data[first + count])
        count++;
    return count;
}

/* The same backwards, from the byte that holds the bit before `position`. */
static inline uint64_t cursor_zeros_before(const struct cursor *cursor, uint64_t position,
                                           uint64_t most) {
    uint64_t after = (position + 7) / 8, count = 0;
    while (count < most && count < after && !cursor->data[after - count - 1])
        count++;
    return count;
}
