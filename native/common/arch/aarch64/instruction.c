#include "instruction.h"

#include "cursor.h"

/* The signed count of instructions in `bits` bits from `lowest` up, as bytes. */
static intptr_t distance(uint32_t word, unsigned lowest, unsigned bits) {
    return (intptr_t)((int32_t)(word << (32 - lowest - bits)) >> (32 - bits)) * 4;
}

bool instruction_decode(const uint8_t *code, size_t left, uintptr_t address,
                        struct instruction *out) {
    struct cursor in = {code, code + left, false};
    uint32_t word = cursor_unsigned(&in, 4);
    *out = (struct instruction){.size = 4};
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        out->target = address + distance(word, 0, 26);
    } else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { /* b.cond, cbz, tbz */
        out->flow = FLOW_BRANCH;
        out->target = address + distance(word, 5, (word & 0x7e000000) == 0x36000000 ? 14 : 19);
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br, blr, ret */
        out->flow = (word >> 21) % 8 == 1 ? FLOW_INDIRECT_CALL : FLOW_END;
    }
    return !in.failed;
}
