/* The lengths follow the opcode maps in volume 2 of Intel's manual. i386 shares this file. */
#include "instruction.h"

#include "cursor.h"

#define LONGEST 15
#define IS_LONG_MODE (sizeof(long) == 8)

struct form {
    bool has_operand; /* a ModRM byte, and what goes with it */
    uint8_t immediate;
    enum flow flow;
};

static bool within(unsigned value, unsigned first, unsigned last) {
    return value - first <= last - first;
}

static bool is_prefix(unsigned byte) {
    return byte == 0x26 || byte == 0x2e || byte == 0x36 || byte == 0x3e ||
           within(byte, 0x64, 0x67) || byte == 0xf0 || byte == 0xf2 || byte == 0xf3;
}

/* `full` is the size of a full immediate, and `wide` says that operands have 64 bits. */
static struct form one_byte_form(unsigned opcode, uint8_t full, bool wide) {
    if (opcode < 0x40)
        return (struct form){opcode % 8 < 4, opcode % 8 == 4 ? 1 : opcode % 8 == 5 ? full : 0, 0};
    if (within(opcode, 0x70, 0x7f) || within(opcode, 0xe0, 0xe3))
        return (struct form){false, 1, FLOW_BRANCH};
    if (within(opcode, 0x84, 0x8f) || within(opcode, 0xd0, 0xd3) || within(opcode, 0xd8, 0xdf))
        return (struct form){true, 0, 0};
    if (within(opcode, 0xa0, 0xa3))
        return (struct form){false, sizeof(long), 0};
    if (within(opcode, 0xb0, 0xbf))
        return (struct form){false, opcode < 0xb8 ? 1 : wide ? 8 : full, 0};
    /* clang-format off */
    switch (opcode) {
    case 0x63: case 0xf6: case 0xf7: case 0xfe: case 0xff: return (struct form){true, 0, 0};
    case 0x6b: case 0x80: case 0x83: case 0xc0: case 0xc1: case 0xc6: return (struct form){true, 1, 0};
    case 0x69: case 0x81: case 0xc7: return (struct form){true, full, 0};
    case 0x6a: case 0xa8: case 0xcd: case 0xe4: case 0xe5: case 0xe6: case 0xe7: return (struct form){false, 1, 0};
    case 0x68: case 0xa9: return (struct form){false, full, 0};
    case 0xc8: return (struct form){false, 3, 0};
    case 0xc2: return (struct form){false, 2, FLOW_END};
    case 0xc3: return (struct form){false, 0, FLOW_END};
    case 0xe8: return (struct form){false, 4, FLOW_CALL};
    case 0xe9: return (struct form){false, 4, FLOW_JUMP};
    case 0xeb: return (struct form){false, 1, FLOW_JUMP};
    default: return (struct form){false, 0, 0};
    }
    /* clang-format on */
}

/* Maps 1 to 3 are those after 0F, 0F 38 and 0F 3A. */
static struct form escaped_form(unsigned map, unsigned opcode) {
    if (map != 1)
        return (struct form){true, map == 3, 0};
    if (within(opcode, 0x80, 0x8f))
        return (struct form){false, 4, FLOW_BRANCH};
    if (within(opcode, 0x05, 0x0b) || within(opcode, 0x30, 0x37) || opcode == 0x77 ||
        within(opcode, 0xa0, 0xa2) || within(opcode, 0xa8, 0xaa) || within(opcode, 0xc8, 0xcf))
        return (struct form){false, 0, opcode == 0x0b ? FLOW_END : FLOW_ON};
    return (struct form){true,
                         within(opcode, 0x70, 0x73) || opcode == 0xa4 || opcode == 0xac ||
                             opcode == 0xba || opcode == 0xc2 || within(opcode, 0xc4, 0xc6),
                         0};
}

/* Reads what leads from `first` to an opcode of another map, and returns that map. */
static unsigned read_escape(struct cursor *in, unsigned first) {
    if (first == 0x0f) {
        unsigned next = cursor_left(in) ? *in->at : 0, map = next == 0x38   ? 2
                                                             : next == 0x3a ? 3
                                                                            : 1;
        cursor_take(in, map != 1);
        return map;
    }
    unsigned second = cursor_unsigned(in, 1); /* of a VEX or EVEX prefix */
    cursor_take(in, first == 0xc5 ? 0 : first == 0xc4 ? 1 : 2);
    return first == 0xc5 ? 1 : second % 8;
}

/* Returns the ModRM byte's register field. */
static unsigned read_operand(struct cursor *in, const uint8_t *code, struct instruction *out) {
    out->operand_at = in->at - code;
    unsigned operand = cursor_unsigned(in, 1), mode = operand >> 6, base = operand % 8;
    if (IS_LONG_MODE && mode == 0 && base == 5)
        out->relative_at = in->at - code;
    if (mode != 3 && base == 4)
        base = cursor_unsigned(in, 1) % 8;
    cursor_take(in, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
    return operand / 8 % 8;
}

bool instruction_decode(const uint8_t *code, size_t left, uintptr_t address,
                        struct instruction *out) {
    struct cursor in = {code, code + MIN(left, LONGEST), false};
    unsigned opcode;
    bool narrow = false, wide = false;
    while (is_prefix(opcode = cursor_unsigned(&in, 1)))
        narrow |= opcode == 0x66;
    if (IS_LONG_MODE && within(opcode, 0x40, 0x4f)) {
        wide = opcode & 8;
        opcode = cursor_unsigned(&in, 1);
    }
    uint8_t full = narrow && !wide ? 2 : 4;
    bool escapes = opcode == 0x0f || opcode == 0xc4 || opcode == 0xc5 || opcode == 0x62;
    unsigned map = escapes ? read_escape(&in, opcode) : 0;
    struct form form =
        escapes ? escaped_form(map, cursor_unsigned(&in, 1)) : one_byte_form(opcode, full, wide);
    *out = (struct instruction){
        .flow = form.flow, .opcode_at = in.at - code - 1, .is_escaped = escapes};

    unsigned variant = form.has_operand ? read_operand(&in, code, out) : 0;
    if ((opcode == 0xf6 || opcode == 0xf7) && variant < 2)
        form.immediate = opcode == 0xf6 ? 1 : full;
    if (opcode == 0xff && within(variant, 2, 5))
        out->flow = variant < 4 ? FLOW_INDIRECT_CALL : FLOW_END;
    uint64_t immediate = cursor_unsigned(&in, form.immediate);
    out->size = in.at - code;
    if (within(out->flow, FLOW_JUMP, FLOW_CALL))
        out->target =
            address + out->size + (form.immediate == 1 ? (int8_t)immediate : (int32_t)immediate);
    return !in.failed;
}
