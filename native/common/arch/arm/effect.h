/* What an ARM or Thumb instruction does, as far as it bears on a frame. The encodings are those of
 * the ARMv7-A Architecture Reference Manual, chapters A5 and A6. */
#pragma once

#include "ehabi.h"

enum { IP = 12, SP, LR, PC };
enum { ALWAYS = 14, SOMETIMES /* a condition that the flags do not decide */ };

#define BIT(reg) (1u << (reg))

enum effect_kind {
    EFFECT_OTHER,        /* `registers` get values that are not followed */
    EFFECT_ADD,          /* to = from + amount */
    EFFECT_ADD_REGISTER, /* to = from + amount * other */
    EFFECT_SHIFT,        /* to = from << amount */
    EFFECT_CONSTANT,     /* to = amount */
    EFFECT_LITERAL,      /* `amount` bytes at `address` are data, and go to `registers` */
    EFFECT_LOAD,         /* `registers`, from `from` + amount up; then from += advance */
    EFFECT_STORE,
    EFFECT_JUMP, /* to `address` */
    EFFECT_CALL,
    EFFECT_LINK, /* makes a call of the jump that follows */
    EFFECT_IT,   /* `amount` holds the conditions of the next instructions */
    EFFECT_INVALID,
};

struct effect {
    uint8_t kind, size, condition;
    uint8_t to, from, other;
    bool descends; /* the higher of two registers is at the lower address */
    uint16_t registers;
    int32_t amount, advance;
    uint32_t address;
};

struct effect effect_of_arm(uint32_t word, uint32_t pc);
struct effect effect_of_thumb(uint16_t first, uint16_t second, uint32_t pc);

static inline bool image_word(struct ehabi_image *image, uint32_t address, uint32_t *word) {
    uint16_t low = 0, high = 0;
    bool whole = image->read(image, address, &low) && image->read(image, address + 2, &high);
    *word = (uint32_t)high << 16 | low;
    return whole;
}

static inline struct effect effect_at(struct ehabi_image *image, uint32_t pc) {
    uint32_t word;
    bool whole = image_word(image, pc & ~1u, &word);
    struct effect effect = pc & 1 ? effect_of_thumb(word, word >> 16, pc) : effect_of_arm(word, pc);
    if ((!whole && (effect.size == 4 || !word)) || pc % 4 == 2)
        effect.kind = EFFECT_INVALID;
    return effect;
}

/* The rest is for the two decoders. */

static inline uint32_t field(uint32_t word, unsigned lowest, unsigned bits) {
    return word >> lowest & (BIT(bits) - 1);
}

static inline int32_t sign_extend(uint32_t value, unsigned bits) {
    return (int32_t)(value << (32 - bits)) >> (32 - bits);
}

static inline uint32_t rotate_right(uint32_t value, unsigned by) {
    return value >> by | value << (-by & 31);
}

static inline struct effect changes(unsigned registers) {
    return (struct effect){.kind = EFFECT_OTHER, .registers = registers};
}

static inline struct effect computes(enum effect_kind kind, unsigned to, unsigned from,
                                     int32_t amount) {
    return (struct effect){.kind = kind, .to = to, .from = from, .amount = amount};
}

static inline struct effect adds_register(unsigned to, unsigned from, int sign, unsigned other) {
    struct effect effect = computes(EFFECT_ADD_REGISTER, to, from, sign);
    effect.other = other;
    return effect;
}

static inline struct effect refers(enum effect_kind kind, uint32_t address) {
    return (struct effect){.kind = kind, .address = address};
}

static inline struct effect reads_literal(unsigned registers, uint32_t address, int size) {
    return (struct effect){
        .kind = EFFECT_LITERAL, .registers = registers, .address = address, .amount = size};
}

static inline struct effect transfers(bool loads, unsigned registers, unsigned base, int32_t offset,
                                      int32_t advance) {
    return (struct effect){.kind = loads ? EFFECT_LOAD : EFFECT_STORE,
                           .registers = registers,
                           .from = base,
                           .amount = offset,
                           .advance = advance};
}

/* The load and store multiple, and the transfers of a coprocessor, look alike in both sets. */
static inline struct effect transfers_many(uint32_t word) {
    bool before = word & BIT(24), up = word & BIT(23);
    int32_t size = 4 * __builtin_popcount(word & 0xffff);
    return transfers(word & BIT(20), word & 0xffff, field(word, 16, 4),
                     (up ? 0 : -size) + (before == up ? 4 : 0),
                     word & BIT(21) ? (up ? size : -size) : 0);
}

/* `literals` is what the instruction sees as the pc. */
static inline struct effect transfers_floats(uint32_t word, uint32_t literals) {
    unsigned base = field(word, 16, 4);
    int32_t offset = (word & BIT(23) ? 4 : -4) * (int32_t)(word & 0xff);
    if (word & BIT(21))
        return computes(EFFECT_ADD, base, base, offset);
    return base == PC && word & BIT(24) ? reads_literal(0, literals + offset, word & BIT(8) ? 8 : 4)
                                        : changes(0);
}
