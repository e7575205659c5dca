#include "buffer.h"

/* What a pipe holds, so that its reader can work while the next piece is made. */
#define WRITTEN_AT_ONCE (64 << 10)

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

static bool resize(struct buffer *buffer, size_t capacity) {
    if (!buffer->array)
        buffer->array = PyByteArray_FromStringAndSize(NULL, 0);
    buffer->failed = !buffer->array || PyByteArray_Resize(buffer->array, capacity) < 0;
    if (!buffer->failed) {
        buffer->bytes = PyByteArray_AsString(buffer->array);
        buffer->capacity = capacity;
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
#define TENS(a) a "0" a "1" a "2" a "3" a "4" a "5" a "6" a "7" a "8" a "9"
    static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
        TENS("6") TENS("7") TENS("8") TENS("9");
    unsigned count = 1;
    for (uint64_t power = 10; count < 20 && value >= power; power *= 10)
        count++;
    count = count < width ? width : count;
    char *room = buffer_room(buffer, count);
    if (!room)
        return;
    buffer->size += count;
    for (; count >= 2; value /= 100)
        memcpy(room + (count -= 2), pairs + value % 100 * 2, 2);
    if (count)
        *room = '0' + value;
}

void put_unsigned(struct buffer *buffer, uint64_t value) {
    put_padded(buffer, value, 1);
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
