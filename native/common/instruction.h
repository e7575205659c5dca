/* As much of a machine instruction as it takes to follow a function's jumps, and to move its start
 * elsewhere. No state, so it is safe anywhere. */
#pragma once

#include "compiler.h"

enum flow {
    FLOW_ON,
    FLOW_JUMP,
    FLOW_BRANCH, /* a jump on some condition */
    FLOW_CALL,
    FLOW_INDIRECT_CALL,
    FLOW_END, /* a return, or a jump to somewhere that the instruction does not say */
};

struct instruction {
    enum flow flow;
    uintptr_t target; /* of a jump, a branch or a call */
    uint8_t size;
    /* Offsets in an x86 instruction. The last two are 0 if it has no such part. */
    uint8_t opcode_at, operand_at, relative_at;
    bool is_escaped; /* its opcode is not of the one-byte map */
};

/* `code` has `left` bytes, and runs at `address`. Returns false if they are no instruction. */
bool instruction_decode(const uint8_t *code, size_t left, uintptr_t address,
                        struct instruction *instruction);
