#include "unpack.h"

#include <endian.h>

#include "packing.h"

/* Zeros after the end, so that a row can be read before it is known to be all there. */
#define PADDING 64
#define AT_ONCE 56

struct bits {
    const uint8_t *bytes;
    size_t at, end;
};

/* At least AT_ONCE of them are right. */
static inline uint64_t peek(const struct bits *bits) {
    uint64_t word;
    memcpy(&word, bits->bytes + bits->at / 8, sizeof word);
    return le64toh(word) >> bits->at % 8;
}

static inline uint64_t take(struct bits *bits, unsigned count) {
    uint64_t taken = peek(bits) & ((1ull << count) - 1);
    bits->at += count;
    return taken;
}

/* One that is longer than 64 bits leaves `at` past the end. */
static uint64_t take_long_number(struct bits *bits, unsigned shift) {
    unsigned excess = 0;
    while (excess + shift <= 64 && !take(bits, 1))
        excess++;
    if (excess + shift > 64) {
        bits->at = bits->end + 1;
        return 0;
    }
    unsigned count = excess ? excess + shift - 1 : shift;
    uint64_t low = take(bits, count / 2);
    return low | take(bits, count - count / 2) << count / 2 | (uint64_t)(excess > 0) << count;
}

static inline uint64_t take_number(struct bits *bits, unsigned shift) {
    uint64_t word = peek(bits);
    unsigned excess = __builtin_ctzll(word | 1ull << 63), count = excess + shift - (excess > 0);
    if (excess + 1 + count > AT_ONCE) {
        struct bits copy = *bits; /* so that the caller's can stay in registers */
        uint64_t number = take_long_number(&copy, shift);
        bits->at = copy.at;
        return number;
    }
    bits->at += excess + 1 + count;
    return (word >> (excess + 1) & ((1ull << count) - 1)) | (uint64_t)(excess > 0) << count;
}

static inline void store(const Py_buffer *column, size_t row, uint64_t value) {
    if (column->itemsize == 1)
        ((uint8_t *)column->buf)[row] = value;
    else if (column->itemsize == 2)
        ((uint16_t *)column->buf)[row] = value;
    else if (column->itemsize == 4)
        ((uint32_t *)column->buf)[row] = value;
    else
        ((uint64_t *)column->buf)[row] = value;
}

static struct bits take_followers(struct bits bits, Py_buffer column, unsigned shift) {
    followers known = {0};
    uint32_t value = 0;
    for (size_t row = 0, count = length(&column); row < count && bits.at <= bits.end; row++) {
        uint32_t *latest = known[value % PACK_LEADERS];
        uint64_t rank = take_number(&bits, 0);
        if (rank > PACK_FOLLOWERS_KEPT)
            return (struct bits){bits.bytes, bits.end + 1, bits.end};
        value = rank ? latest[rank - 1] : take_number(&bits, shift);
        followers_learn(latest, rank, value);
        store(&column, row, value);
    }
    return bits;
}

static struct bits take_rows(struct bits bits, Py_buffer column, const Py_buffer *keys,
                             enum packing packing, unsigned shift) {
    struct trend trend = {0};
    for (size_t row = 0, count = length(&column); row < count && bits.at <= bits.end; row++) {
        uint64_t value = take_number(&bits, shift);
        if (packing != PACK_PLAIN) {
            uint8_t key = keys->buf ? item(keys, row) : 0;
            value = trend_guess(&trend, packing, key) + (value >> 1 ^ -(value & 1));
            trend_learn(&trend, key, value);
        }
        store(&column, row, value);
    }
    return bits;
}

/* Returns false with or without an exception. */
static bool take_column(struct bits *bits, PyObject *zeros, PyObject *columns) {
    uint64_t count = take_number(bits, PACK_COUNT_SHIFT);
    unsigned width = take(bits, 2), packing = take(bits, 2), keys_back = take(bits, 2);
    unsigned shift = take(bits, 6);
    Py_ssize_t keys_at = PyList_Size(columns) - keys_back;
    if (bits->at > bits->end || count > bits->end - bits->at || keys_at < 0)
        return false;
    RELEASED Py_buffer column = {0};
    RELEASED Py_buffer keys = {0};
    if (keys_back &&
        (!as_column(PyList_GetItem(columns, keys_at), &keys) || length(&keys) != count))
        return false;
    OWNED PyObject *zero = PySequence_GetItem(zeros, width);
    OWNED PyObject *array = zero ? PySequence_Repeat(zero, count) : NULL;
    if (!array || !as_column(array, &column) || PyList_Append(columns, array))
        return false;
    *bits = packing == PACK_FOLLOWERS ? take_followers(*bits, column, shift)
                                      : take_rows(*bits, column, &keys, packing, shift);
    return bits->at <= bits->end;
}

PyObject *unpacked(PyObject *Py_UNUSED(module), PyObject *arguments) {
    RELEASED Py_buffer packed = {0};
    PyObject *zeros;
    if (!PyArg_ParseTuple(arguments, "y*O", &packed, &zeros))
        return NULL;
    FREED uint8_t *bytes = calloc(packed.len + PADDING, 1);
    if (!bytes)
        return PyErr_NoMemory();
    struct bits bits = {memcpy(bytes, packed.buf, packed.len), 0, 8 * (size_t)packed.len};
    OWNED PyObject *columns = PyList_New(0);
    while (columns && bits.end - bits.at >= 8)
        if (!take_column(&bits, zeros, columns))
            return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    return Py_XNewRef(columns);
}
