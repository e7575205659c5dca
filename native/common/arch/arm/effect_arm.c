#include "effect.h"

enum { SUB = 2, ADD = 4, TST = 8, CMP = 10, MOV = 13, MVN = 15 };

static struct effect load_or_store(uint32_t word, uint32_t pc, bool loads, unsigned registers,
                                   int32_t distance) {
    int32_t offset = word & BIT(23) ? distance : -distance;
    bool before = word & BIT(24);
    if (field(word, 16, 4) == PC && loads)
        return reads_literal(registers, pc + 8 + offset, 4 * __builtin_popcount(registers));
    return transfers(loads, registers, field(word, 16, 4), before ? offset : 0,
                     !before || word & BIT(21) ? offset : 0);
}

/* Multiplications, and transfers of other sizes than a word or an unsigned byte. */
static struct effect extra(uint32_t word, uint32_t pc) {
    unsigned reg = field(word, 12, 4);
    if (!(word & 0x60))
        return changes(0);
    if (word & BIT(20) || !(word & BIT(6)))
        return changes(word & BIT(20) ? BIT(reg) : 0);
    bool loads = !(word & BIT(5));
    if (!(word & BIT(22)))
        return changes(loads ? 3u << reg : 0);
    return load_or_store(word, pc, loads, 3u << reg, field(word, 8, 4) << 4 | (word & 15));
}

static struct effect data_processing(uint32_t word) {
    unsigned operation = field(word, 21, 4), to = field(word, 12, 4), from = field(word, 16, 4);
    bool is_immediate = word & BIT(25);
    if (operation / 4 == TST / 4) { /* without the bit that sets the flags, movw and movt */
        if (!is_immediate || word & BIT(20) || operation % 2)
            return changes(0);
        return operation == CMP ? changes(BIT(to))
                                : computes(EFFECT_CONSTANT, to, 0, from << 12 | (word & 0xfff));
    }
    int sign = operation == ADD ? 1 : operation == SUB ? -1 : 0;
    if (is_immediate) {
        uint32_t value = rotate_right(word & 0xff, 2 * field(word, 8, 4));
        if (operation == MOV || operation == MVN)
            return computes(EFFECT_CONSTANT, to, 0, operation == MOV ? value : ~value);
        if (sign)
            return computes(EFFECT_ADD, to, from, sign * value);
    } else if (!(word & 0xff0)) {
        if (operation == MOV)
            return to == LR && (word & 15) == PC ? refers(EFFECT_LINK, 0)
                                                 : computes(EFFECT_ADD, to, word & 15, 0);
        if (sign)
            return adds_register(to, from, sign, word & 15);
    }
    return changes(BIT(to));
}

static struct effect decode(uint32_t word, uint32_t pc) {
    unsigned group = field(word, 25, 3), reg = field(word, 12, 4);
    bool loads = word & BIT(20);
    if (word >> 28 == 15)
        return group == 5 ? refers(EFFECT_CALL, 0) : changes(0);
    if ((word & 0x0fffffd0) == 0x012fff10) /* bx, blx */
        return word & BIT(5) ? refers(EFFECT_CALL, 0) : computes(EFFECT_ADD, PC, word & 15, 0);
    if ((word & 0x0ff000f0) == 0x07f000f0) /* udf */
        return refers(EFFECT_INVALID, 0);
    switch (group) {
    case 0:
    case 1:
        return !group && (word & 0x90) == 0x90 ? extra(word, pc) : data_processing(word);
    case 2:
        if (!(word & BIT(22)))
            return load_or_store(word, pc, loads, BIT(reg), word & 0xfff);
        return changes(loads ? BIT(reg) : 0);
    case 3:
        if (word & BIT(4)) /* of the media instructions, bfc is used to align a stack */
            return changes(field(word, 21, 4) == 14 ? BIT(reg) : 0);
        return changes(loads ? BIT(reg) : 0);
    case 4:
        return transfers_many(word);
    case 5:
        return refers(word & BIT(24) ? EFFECT_CALL : EFFECT_JUMP,
                      pc + 8 + 4 * sign_extend(word, 24));
    case 6:
        return transfers_floats(word, pc + 8);
    default:
        return changes(0);
    }
}

struct effect effect_of_arm(uint32_t word, uint32_t pc) {
    struct effect effect = decode(word, pc);
    effect.size = 4;
    effect.condition = MIN(word >> 28, ALWAYS);
    return effect;
}
