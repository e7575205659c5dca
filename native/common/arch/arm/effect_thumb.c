#include "effect.h"

enum { ORR = 2, ORN = 3, ADD = 8, SUB = 13 };

static uint32_t literals(uint32_t pc) {
    return ALIGN_DOWN(pc + 4, 4);
}

static struct effect jump_if(unsigned condition, uint32_t pc, int32_t halfwords) {
    struct effect effect = refers(EFFECT_JUMP, pc + 4 + 2 * halfwords);
    effect.condition = condition + 1; /* 0 stands for none, until effect_of_thumb */
    return effect;
}

/* The few that can name any register. */
static struct effect with_high_registers(uint16_t code, uint32_t pc) {
    unsigned to = field(code, 7, 1) << 3 | (code & 7), from = field(code, 3, 4);
    switch (field(code, 8, 2)) {
    case 0:
        return adds_register(to, to, 1, from);
    case 1:
        return changes(0);
    case 2:
        return computes(EFFECT_ADD, to, from, 0);
    default:
        if (code & BIT(7))
            return refers(EFFECT_CALL, 0);
        return from == PC ? refers(EFFECT_JUMP, literals(pc)) : computes(EFFECT_ADD, PC, from, 0);
    }
}

static struct effect miscellaneous(uint16_t code, uint32_t pc) {
    if ((code & 0x0f00) == 0)
        return computes(EFFECT_ADD, SP, SP, (code & BIT(7) ? -4 : 4) * (code & 0x7f));
    if ((code & 0x0500) == 0x0100) /* cbz, cbnz */
        return jump_if(SOMETIMES, pc, field(code, 9, 1) << 5 | field(code, 3, 5));
    if ((code & 0x0600) == 0x0400) { /* push, pop */
        bool pops = code & BIT(11);
        unsigned registers = (code & 0xff) | field(code, 8, 1) << (pops ? PC : LR);
        int32_t size = 4 * __builtin_popcount(registers);
        return transfers(pops, registers, SP, pops ? 0 : -size, pops ? size : -size);
    }
    if ((code & 0x0f00) == 0x0f00)
        return code & 15 ? computes(EFFECT_IT, 0, 0, code & 0xff) : changes(0);
    return (code & 0x0700) == 0x0200 ? changes(BIT(code & 7)) : refers(EFFECT_INVALID, 0);
}

static struct effect narrow(uint16_t code, uint32_t pc) {
    unsigned low = code & 7, middle = field(code, 3, 3), third = field(code, 6, 3);
    unsigned high = field(code, 8, 3), byte = code & 0xff;
    int sign = code & BIT(9) ? -1 : 1;
    bool loads = code & BIT(11);
    switch (code >> 11) {
    case 0x00:
        return computes(field(code, 6, 5) ? EFFECT_SHIFT : EFFECT_ADD, low, middle,
                        field(code, 6, 5));
    case 0x03:
        return code & BIT(10) ? computes(EFFECT_ADD, low, middle, sign * (int)third)
                              : adds_register(low, middle, sign, third);
    case 0x04:
        return computes(EFFECT_CONSTANT, high, 0, byte);
    case 0x06:
    case 0x07:
        return computes(EFFECT_ADD, high, high, loads ? -byte : byte);
    case 0x08: /* tst, cmp and cmn only set the flags */
        if (code & BIT(10))
            return with_high_registers(code, pc);
        return changes(0x0d00 >> field(code, 6, 4) & 1 ? 0 : BIT(low));
    case 0x09:
        return reads_literal(BIT(high), literals(pc) + 4 * byte, 4);
    case 0x01:
    case 0x02:
    case 0x0b:
    case 0x0d:
    case 0x0f:
    case 0x11:
        return changes(BIT(low));
    case 0x12:
    case 0x13:
        return transfers(loads, BIT(high), SP, 4 * byte, 0);
    case 0x14:
        return changes(BIT(high));
    case 0x15:
        return computes(EFFECT_ADD, high, SP, 4 * byte);
    case 0x16:
    case 0x17:
        return miscellaneous(code, pc);
    case 0x19:
        return changes(byte);
    case 0x1a:
    case 0x1b: /* the last two conditions are udf and svc */
        if (field(code, 8, 4) >= ALWAYS)
            return code & BIT(8) ? changes(0) : refers(EFFECT_INVALID, 0);
        return jump_if(field(code, 8, 4), pc, sign_extend(code, 8));
    case 0x1c:
        return jump_if(ALWAYS, pc, sign_extend(code, 11));
    default:
        return changes(0);
    }
}

static uint32_t twelve_bits(uint32_t word) {
    return field(word, 26, 1) << 11 | field(word, 12, 3) << 8 | (word & 0xff);
}

static uint32_t expand(uint32_t bits) {
    static const uint32_t patterns[] = {1, 0x00010001, 0x01000100, 0x01010101};
    return bits >> 10 ? rotate_right(0x80 | (bits & 0x7f), bits >> 7)
                      : (bits & 0xff) * patterns[bits >> 8];
}

static struct effect data_processing(uint32_t word, bool is_immediate) {
    unsigned operation = field(word, 21, 4), to = field(word, 8, 4), from = field(word, 16, 4);
    int sign = operation == ADD ? 1 : operation == SUB ? -1 : 0;
    if (to == PC) /* a comparison */
        return changes(0);
    if (is_immediate) {
        uint32_t value = expand(twelve_bits(word));
        if (from == PC && (operation == ORR || operation == ORN))
            return computes(EFFECT_CONSTANT, to, 0, operation == ORR ? value : ~value);
        if (sign)
            return computes(EFFECT_ADD, to, from, sign * value);
    } else if (!(word & 0x70f0)) {
        if (from == PC && operation == ORR)
            return computes(EFFECT_ADD, to, word & 15, 0);
        if (sign)
            return adds_register(to, from, sign, word & 15);
    }
    return changes(BIT(to));
}

static struct effect with_plain_immediate(uint32_t word) {
    unsigned operation = field(word, 20, 5), to = field(word, 8, 4), from = field(word, 16, 4);
    if (operation == 0 || operation == 10) /* addw, subw */
        return computes(EFFECT_ADD, to, from, operation ? -twelve_bits(word) : twelve_bits(word));
    return operation == 4 ? computes(EFFECT_CONSTANT, to, 0, from << 12 | twelve_bits(word))
                          : changes(BIT(to));
}

static struct effect branch(uint32_t word, uint32_t pc) {
    uint32_t negative = field(word, 26, 1), j1 = field(word, 13, 1), j2 = field(word, 11, 1);
    if (word & BIT(14))
        return refers(EFFECT_CALL, 0);
    if (word & BIT(12))
        return jump_if(ALWAYS, pc,
                       sign_extend(negative << 23 | (j1 == negative) << 22 |
                                       (j2 == negative) << 21 | field(word, 16, 10) << 11 |
                                       (word & 0x7ff),
                                   24));
    if (field(word, 22, 4) >= ALWAYS) /* hints and barriers, or udf */
        return negative ? refers(EFFECT_INVALID, 0) : changes(0);
    return jump_if(field(word, 22, 4), pc,
                   sign_extend(negative << 19 | j2 << 18 | j1 << 17 | field(word, 16, 6) << 11 |
                                   (word & 0x7ff),
                               20));
}

static struct effect transfers_pair(uint32_t word, uint32_t pc) {
    unsigned first = field(word, 12, 4), second = field(word, 8, 4), base = field(word, 16, 4);
    int32_t offset = (word & BIT(23) ? 4 : -4) * (int32_t)(word & 0xff);
    bool before = word & BIT(24), advances = word & BIT(21), loads = word & BIT(20);
    if (!before && !advances) /* exclusive accesses, and tbb and tbh, whose `first` is the pc */
        return changes(loads ? BIT(first) : 0);
    if (base == PC)
        return reads_literal(BIT(first) | BIT(second), literals(pc) + offset, 8);
    struct effect effect = transfers(loads, BIT(first) | BIT(second), base, before ? offset : 0,
                                     advances ? offset : 0);
    effect.descends = first > second;
    return effect;
}

static struct effect transfers_one(uint32_t word, uint32_t pc) {
    unsigned reg = field(word, 12, 4), base = field(word, 16, 4);
    bool loads = word & BIT(20);
    if (field(word, 21, 2) != 2 || word & BIT(24)) /* a narrow load to the pc is a preload */
        return changes(loads && reg != PC ? BIT(reg) : 0);
    int32_t offset = word & 0xfff;
    if (base == PC)
        return reads_literal(BIT(reg), literals(pc) + (word & BIT(23) ? offset : -offset), 4);
    if (word & BIT(23))
        return transfers(loads, BIT(reg), base, offset, 0);
    if (!(word & BIT(11)))
        return changes(loads ? BIT(reg) : 0);
    offset = word & BIT(9) ? offset & 0xff : -(offset & 0xff);
    return transfers(loads, BIT(reg), base, word & BIT(10) ? offset : 0,
                     word & BIT(8) ? offset : 0);
}

static struct effect wide(uint32_t word, uint32_t pc) {
    if (field(word, 27, 2) == 2) {
        if (word & BIT(15))
            return branch(word, pc);
        return word & BIT(25) ? with_plain_immediate(word) : data_processing(word, true);
    }
    switch (field(word, 25, 4)) {
    case 0x4:
        return word & BIT(22) ? transfers_pair(word, pc) : transfers_many(word);
    case 0x5:
        return data_processing(word, false);
    case 0x6:
        return transfers_floats(word, literals(pc));
    case 0xc:
        return transfers_one(word, pc);
    case 0xd:
        return changes(BIT(field(word, 8, 4)));
    default:
        return changes(0);
    }
}

struct effect effect_of_thumb(uint16_t first, uint16_t second, uint32_t pc) {
    bool is_wide = first >= 0xe800;
    struct effect effect = is_wide ? wide((uint32_t)first << 16 | second, pc) : narrow(first, pc);
    effect.size = is_wide ? 4 : 2;
    effect.condition = effect.condition ? effect.condition - 1 : ALWAYS;
    return effect;
}
