#include "packed.h"

#include <string.h>

#include "packing.h"
#include "trace.h"

struct packer {
    uint8_t *bytes;
    size_t capacity, bits;
    bool is_trial; /* nothing is written, but the numbers are counted by their length */
    uint32_t of_length[65];
    union {
        struct trend trend;
        followers followers;
    };
};

static unsigned length_of(uint64_t number) {
    return number ? 64 - __builtin_clzll(number) : 0;
}

static void put_bits(struct packer *packer, uint64_t bits, unsigned count) {
    RESERVE(packer->bytes, packer->capacity, packer->bits / 8 + 10);
    for (unsigned part; count; count -= part, bits >>= part, packer->bits += part) {
        unsigned used = packer->bits % 8;
        uint8_t *byte = &packer->bytes[packer->bits / 8];
        part = MIN(count, 8 - used);
        *byte = (used ? *byte : 0) | (bits & ((1u << part) - 1)) << used;
    }
}

static void put_number(struct packer *packer, uint64_t number, unsigned shift) {
    unsigned length = length_of(number), excess = length > shift ? length - shift : 0;
    put_bits(packer, 0, excess);
    put_bits(packer, 1, 1);
    put_bits(packer, number, excess ? length - 1 : shift);
}

static uint64_t value_at(const struct packed_column *column, size_t row) {
    uint64_t value = 0;
    memcpy(&value, (const uint8_t *)column->values + row * column->width, column->width);
    return value;
}

static void put_rows(struct packer *packer, const struct packed_column *column,
                     enum packing packing, unsigned shift) {
    memset(packer->followers, 0,
           packing == PACK_FOLLOWERS ? sizeof packer->followers : sizeof packer->trend);
    uint64_t previous = 0;
    for (size_t row = 0; row < column->count; row++) {
        uint64_t value = value_at(column, row), number = value;
        unsigned rank = 0;
        if (packing == PACK_FOLLOWERS) {
            uint32_t *latest = packer->followers[previous % PACK_LEADERS];
            for (unsigned i = PACK_FOLLOWERS_KEPT; i; i--)
                rank = latest[i - 1] == value ? i : rank;
            followers_learn(latest, rank, previous = value);
            if (!packer->is_trial)
                put_number(packer, rank, 0);
        } else if (packing != PACK_PLAIN) {
            uint8_t key = column->keys_back ? value_at(column - column->keys_back, row) : 0;
            uint64_t miss = value - trend_guess(&packer->trend, packing, key);
            number = miss << 1 ^ -(miss >> 63);
            trend_learn(&packer->trend, key, value);
        }
        if (!rank && packer->is_trial)
            packer->of_length[length_of(number)]++;
        else if (!rank)
            put_number(packer, number, shift);
    }
}

/* Returns the bits that the column would take with the best shift. */
static uint64_t try_packing(struct packer *packer, const struct packed_column *column,
                            enum packing packing, unsigned *best_shift) {
    uint64_t least = UINT64_MAX;
    memset(packer->of_length, 0, sizeof packer->of_length);
    put_rows(packer, column, packing, 0);
    for (unsigned shift = 0; shift < 64; shift++) {
        if (shift && !packer->of_length[shift] && !packer->of_length[shift + 1])
            continue;
        uint64_t bits = 0;
        for (unsigned length = 0; length <= 64; length++)
            bits += (uint64_t)packer->of_length[length] *
                    (length > shift ? 2 * length - shift : shift + 1);
        if (bits < least)
            least = bits, *best_shift = shift;
    }
    return least;
}

static void put_column(struct packer *packer, const struct packed_column *column) {
    enum packing best = PACK_PLAIN;
    unsigned best_shift = 0, shift = 0;
    uint64_t least = UINT64_MAX;
    packer->is_trial = true;
    enum packing last = column->is_of_paths ? PACK_FOLLOWERS : PACK_BENDS;
    for (enum packing packing = column->is_of_paths ? last : best; packing <= last; packing++) {
        uint64_t bits = try_packing(packer, column, packing, &shift);
        if (bits < least)
            least = bits, best = packing, best_shift = shift;
    }
    packer->is_trial = false;
    put_number(packer, column->count, PACK_COUNT_SHIFT);
    put_bits(packer,
             __builtin_ctz(column->width) | best << 2 | column->keys_back << 4 | best_shift << 6,
             12);
    put_rows(packer, column, best, best_shift);
}

void put_packed(const struct packed_column *columns, size_t count) {
    static struct packer packer;
    packer.bits = 0;
    for (size_t i = 0; i < count; i++)
        put_column(&packer, &columns[i]);
    size_t size = (packer.bits + 7) / 8;
    PUT(uint32_t, size);
    put_bytes(packer.bytes, size);
}
