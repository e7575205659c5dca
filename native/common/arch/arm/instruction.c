/* Nothing is detoured here, so there is no instruction to move. */
#include "instruction.h"

bool instruction_decode(const uint8_t *code, size_t left, uintptr_t address,
                        struct instruction *instruction) {
    (void)code, (void)left, (void)address, (void)instruction;
    return false;
}
