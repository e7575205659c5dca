#include "elf/detour_code.h"

#include "arch/aarch64/arch.h"
#include "base/text.h"
#include "instruction.h"

#define BTI_C 0xd503245fu
#define PACIASP 0xd503233fu
#define PACIBSP 0xd503237fu
#define SIGN_TO_CHECK 0x80u /* paciasp to autiasp, and the same for the B key */
#define LINK_REGISTER 30

struct assembly {
    uint32_t *begin, *at;
    uintptr_t place;
    bool failed;
};

static uintptr_t here(const struct assembly *out) {
    return out->place + 4 * (out->at - out->begin);
}

static void add_jump(struct assembly *out, uintptr_t target) {
    uintptr_t distance = target - here(out);
    out->failed |= distance + ARCH_DETOUR_REACH >= 2 * ARCH_DETOUR_REACH;
    *out->at++ = 0x14000000 | distance / 4 % (1u << 26);
}

/* movz, and two movk */
static void add_address(struct assembly *out, unsigned reg, uintptr_t address) {
    for (unsigned part = 0; part < 3; part++)
        *out->at++ = (part ? 0xf2800000 : 0xd2800000) | part << 21 |
                     (uint16_t)(address >> 16 * part) << 5 | reg;
}

static void add_moved(struct assembly *out, uintptr_t at) {
    uint32_t word = *(const uint32_t *)at;
    struct instruction instruction;
    instruction_decode((const uint8_t *)at, 4, at, &instruction);
    if (instruction.flow == FLOW_CALL)
        add_address(out, LINK_REGISTER, at + 4);
    if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_CALL) {
        add_jump(out, instruction.target);
    } else if (instruction.flow == FLOW_BRANCH) { /* over the jump back, to a jump onwards */
        uint32_t field = (word & 0x7e000000) == 0x36000000 ? 0x7ffe0 : 0xffffe0;
        *out->at++ = (word & ~field) | 2 << 5;
        add_jump(out, at + 4);
        add_jump(out, instruction.target);
    } else if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        intptr_t distance = (intptr_t)((int32_t)(word << 8) >> 13) * 4 + (word >> 29) % 4;
        add_address(out, word % 32,
                    word >> 31 ? ALIGN_DOWN(at, 4096) + distance * 4096 : at + distance);
    } else { /* a load from a literal is the one sort that is left, and no function starts so */
        out->failed |= (word & 0x3b000000) == 0x18000000 || instruction.flow == FLOW_INDIRECT_CALL;
        *out->at++ = word;
    }
    add_jump(out, at + 4);
}

/* An indirect call may have to land on the first instruction, so one of that sort stays. */
bool arch_make_detour(struct detour_code *detour, uintptr_t function, const void *hook,
                      const void *preserver) {
    uint32_t first = *(const uint32_t *)function;
    bool signs = first == PACIASP || first == PACIBSP;
    uintptr_t at = function + (signs || first == BTI_C ? 4 : 0);
    detour->jump = (struct range){at, at + 4};
    uint32_t *code = (uint32_t *)detour->jump_code;
    struct assembly jump = {code, code, at, false};
    add_jump(&jump, detour->place);

    code = (uint32_t *)detour->code;
    struct assembly out = {code, code, detour->place, jump.failed};
    if (signs)
        *out.at++ = first | SIGN_TO_CHECK;
    add_address(&out, 17, (uintptr_t)hook);
    add_address(&out, 16, (uintptr_t)(preserver ? preserver : hook));
    *out.at++ = 0xd61f0200; /* br x16 */
    detour->original = here(&out);
    if (signs)
        *out.at++ = first;
    detour->moved = here(&out);
    add_moved(&out, at);
    return !out.failed;
}
