/* Bytes on their way out, in a bytearray. All zeros is an empty buffer.
 *
 * After a failure, which sets `failed` and an exception, writes do no harm, so one check after a
 * whole event is enough. */
#pragma once

#include "plan.h"

#include <endian.h>
#include <string.h>

struct buffer {
    PyObject *array;
    char *bytes;
    size_t size, capacity;
    PyObject *write; /* borrowed. If set, it is called with the content in place of growing */
    bool failed;
};

void buffer_deinit(struct buffer *buffer);
bool buffer_make_room(struct buffer *buffer, size_t count);
bool buffer_flush(struct buffer *buffer);

/* Hands over the content as a bytearray, and leaves the buffer empty. NULL after a failure. */
PyObject *buffer_take(struct buffer *buffer);

/* Where `count` more bytes may go, or NULL. The caller adds what it used to `size`. */
static inline char *buffer_room(struct buffer *buffer, size_t count) {
    if (count >= buffer->capacity - buffer->size && !buffer_make_room(buffer, count))
        return NULL;
    return buffer->bytes + buffer->size;
}

/* For what was written into the room. */
static inline void buffer_end_at(struct buffer *buffer, const char *end) {
    buffer->size = end - buffer->bytes;
}

#define SPELL(at, literal) ((char *)memcpy(at, "" literal, sizeof literal - 1) + sizeof literal - 1)

/* As mempcpy. A few bytes take two moves that overlap, and no call. */
static inline char *spell_bytes(char *at, const char *bytes, size_t count) {
    if (count > 16) {
        memcpy(at, bytes, count);
    } else if (count >= 8) {
        memcpy(at, bytes, 8);
        memcpy(at + count - 8, bytes + count - 8, 8);
    } else if (count >= 4) {
        memcpy(at, bytes, 4);
        memcpy(at + count - 4, bytes + count - 4, 4);
    } else if (count) {
        at[0] = bytes[0], at[count / 2] = bytes[count / 2], at[count - 1] = bytes[count - 1];
    }
    return at + count;
}

static inline void put_bytes(struct buffer *buffer, const void *bytes, size_t count) {
    char *room = buffer_room(buffer, count);
    if (room) {
        memcpy(room, bytes, count);
        buffer->size += count;
    }
}

#define PUT(buffer, literal) put_bytes(buffer, "" literal, sizeof literal - 1)

/* The low `size` bytes of `value`, little-endian. */
static inline void put_word(struct buffer *buffer, uint64_t value, unsigned size) {
    char *room = buffer_room(buffer, sizeof value);
    value = htole64(value);
    if (room) {
        memcpy(room, &value, sizeof value);
        buffer->size += size;
    }
}

void put_unsigned(struct buffer *buffer, uint64_t value);
void put_signed(struct buffer *buffer, __int128 value);

/* At least `width` decimal digits, which is from 1 to 20. */
void put_padded(struct buffer *buffer, uint64_t value, unsigned width);

/* At least `width` digits of `shift` bits each, and at most 64. */
void put_digits(struct buffer *buffer, uint64_t value, unsigned shift, unsigned width);

/* As PyOS_double_to_string, which no locale affects. */
void put_double(struct buffer *buffer, double value, char format, int precision, int flags);
