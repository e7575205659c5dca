/* The only code that touches a packet's bytes.
 *
 * Positions count bits from the packet's start, and position <= end always holds. A call that
 * would pass the end returns false or NULL and leaves the cursor where it was. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *data;
    uint64_t position;
    uint64_t end;
};

static inline bool cursor_init(struct cursor *cursor, const void *data, uint64_t bytes,
                               uint64_t position, uint64_t end) {
    *cursor = (struct cursor){data, position, end};
    return position <= end && end <= bytes * 8;
}

static inline uint64_t cursor_left(const struct cursor *cursor) {
    return cursor->end - cursor->position;
}

/* `alignment` is a power of two. */
static inline bool cursor_align(struct cursor *cursor, uint64_t alignment) {
    uint64_t padding = -cursor->position & (alignment - 1);
    if (padding > cursor_left(cursor))
        return false;
    cursor->position += padding;
    return true;
}

/* Reads 1 to 64 bits. Little-endian fields fill a byte from its low bit, big-endian from its high.
 */
static inline bool cursor_bits(struct cursor *cursor, unsigned bits, bool big_endian,
                               uint64_t *value) {
    if (bits > cursor_left(cursor))
        return false;
    const uint8_t *byte = cursor->data + cursor->position / 8;
    unsigned used = cursor->position % 8;
    if (used + bits <= 64 && cursor_left(cursor) >= 64) {
        uint64_t word;
        memcpy(&word, byte, sizeof word);
        word = big_endian ? be64toh(word) << used : le64toh(word) << (64 - used - bits);
        *value = word >> (64 - bits);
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

/* Takes `count` items of `size` bytes each, from a byte boundary. */
static inline const char *cursor_items(struct cursor *cursor, uint64_t count, unsigned size) {
    if (count > cursor_left(cursor) / 8 / size)
        return NULL;
    const char *start = (const char *)cursor->data + cursor->position / 8;
    cursor->position += count * size * 8;
    return start;
}

/* Takes a string and its NUL, from a byte boundary. `length` leaves the NUL out. */
static inline const char *cursor_string(struct cursor *cursor, size_t *length) {
    const char *start = (const char *)cursor->data + cursor->position / 8;
    size_t room = cursor_left(cursor) / 8;
    *length = strnlen(start, room);
    return cursor_items(cursor, (uint64_t)*length + 1, 1);
}
