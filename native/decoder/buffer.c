#include "buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "digits.h"

/* What a pipe holds, so that its reader can work while the next piece is made. */
#define WRITTEN_AT_ONCE (64 << 10)
#define HUGE_BUFFER (8 << 20)

void buffer_deinit(struct buffer *buffer) {
    Py_XDECREF(buffer->array);
    *buffer = (struct buffer){0};
}

bool buffer_flush(struct buffer *buffer) {
    if (buffer->size && !buffer->failed) {
        PyObject *result =
            PyObject_CallFunction(buffer->write, "y#", buffer->bytes, (Py_ssize_t)buffer->size);
        buffer->failed = !result;
        buffer->size = 0;
        Py_XDECREF(result);
    }
    return !buffer->failed;
}

/* A column of millions of rows spends a third of its time on page faults, unless its pages are
 * huge. The advice covers whole pages around the block: a mapping that it split could not be grown
 * in place. */
static void prefer_huge_pages(char *bytes, size_t size) {
    size_t before = (uintptr_t)bytes % sysconf(_SC_PAGESIZE);
    if (size >= HUGE_BUFFER)
        madvise((void *)((uintptr_t)bytes - before), before + size + 1, MADV_HUGEPAGE);
}

static bool resize(struct buffer *buffer, size_t capacity) {
    if (!buffer->array)
        buffer->array = PyByteArray_FromStringAndSize(NULL, 0);
    buffer->failed = !buffer->array || PyByteArray_Resize(buffer->array, capacity) < 0;
    if (!buffer->failed) {
        buffer->bytes = PyByteArray_AsString(buffer->array);
        buffer->capacity = capacity;
        prefer_huge_pages(buffer->bytes, capacity);
    }
    return !buffer->failed;
}

bool buffer_make_room(struct buffer *buffer, size_t count) {
    if (buffer->failed || (buffer->write && !buffer_flush(buffer)))
        return false;
    return count < buffer->capacity - buffer->size ||
           resize(buffer, 2 * buffer->size + count + (buffer->write ? WRITTEN_AT_ONCE : 64));
}

PyObject *buffer_take(struct buffer *buffer) {
    PyObject *array =
        !buffer->failed && resize(buffer, buffer->size) ? Py_NewRef(buffer->array) : NULL;
    buffer_deinit(buffer);
    return array;
}

void put_padded(struct buffer *buffer, uint64_t value, unsigned width) {
    char *room = buffer_room(buffer, DIGITS_ROOM);
    if (room)
        buffer_end_at(buffer, spell_padded(room, value, width));
}

void put_unsigned(struct buffer *buffer, uint64_t value) {
    char *room = buffer_room(buffer, DIGITS_ROOM);
    if (room)
        buffer_end_at(buffer, spell_unsigned(room, value));
}

void put_signed(struct buffer *buffer, __int128 value) {
    const uint64_t digits19 = UINT64_C(10000000000000000000);
    if (value < 0) {
        PUT(buffer, "-");
        value = -value;
    }
    if (value > UINT64_MAX) {
        put_unsigned(buffer, value / digits19);
        put_padded(buffer, value % digits19, 19);
    } else {
        put_unsigned(buffer, value);
    }
}

void put_digits(struct buffer *buffer, uint64_t value, unsigned shift, unsigned width) {
    char digits[64], *end = digits + sizeof digits, *at = end;
    for (; value || end - at < width; value >>= shift)
        *--at = "0123456789ABCDEF"[value & ((1u << shift) - 1)];
    put_bytes(buffer, at, end - at);
}

void put_double(struct buffer *buffer, double value, char format, int precision, int flags) {
    char *text = buffer->failed ? NULL : PyOS_double_to_string(value, format, precision, flags, 0);
    if (text)
        put_bytes(buffer, text, strlen(text));
    else
        buffer->failed = true;
    PyMem_Free(text);
}
