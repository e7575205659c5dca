#include "elf/detour_code.h"

#include "base/text.h"
#include "instruction.h"

#define JUMP_BYTES 5
#define LONGEST_INSTRUCTION 15
#define LANDING_PAD "\xf3\x0f\x1e\xfa"

struct assembly {
    uint8_t *begin, *at;
    uintptr_t place;
    bool failed;
};

static uintptr_t here(const struct assembly *out) {
    return out->place + (out->at - out->begin);
}

static void add(struct assembly *out, const void *bytes, size_t size) {
    out->at = (uint8_t *)memcpy(out->at, bytes, size) + size;
}

static bool reaches(uintptr_t from, uintptr_t to) {
    return (intptr_t)(to - from) == (int32_t)(to - from);
}

/* Ends an instruction with the distance to `target`. */
static void add_distance(struct assembly *out, uintptr_t target) {
    out->failed |= !reaches(here(out) + 4, target);
    add(out, &(int32_t){target - here(out) - 4}, 4);
}

static void add_jump(struct assembly *out, uintptr_t target) {
    add(out, "\xe9", 1);
    add_distance(out, target);
}

static void add_relay(struct assembly *out, const void *hook, const void *preserver) {
    if (preserver) {
        add(out, "\x41\x53\x49\xbb", 4); /* push %r11; movabs $hook, %r11 */
        add(out, &hook, sizeof hook);
    }
    add(out, "\xff\x25\0\0\0\0", 6); /* jmp *0(%rip) */
    add(out, preserver ? &preserver : &hook, sizeof hook);
}

static void add_copy(struct assembly *out, uintptr_t at, const struct instruction *instruction) {
    uint8_t *relative = out->at + instruction->relative_at;
    intptr_t shift = at - here(out);
    add(out, (const void *)at, instruction->size);
    if (instruction->relative_at) {
        int32_t distance;
        memcpy(&distance, relative, 4);
        out->failed |= !reaches(0, distance + shift);
        memcpy(relative, &(int32_t){distance + shift}, 4);
    }
}

static bool has_shadow_stack(void) {
    uint64_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer)); /* rdssp, or a nop */
    return pointer;
}

/* A call is to return to the function itself, whose unwind tables know that place. */
static void add_return_address(struct assembly *out, uint64_t address) {
    out->failed |= has_shadow_stack();
    add(out, "\x68", 1); /* push $low; movl $high, 4(%rsp) */
    add(out, &(uint32_t){address}, 4);
    add(out, "\xc7\x44\x24\x04", 4);
    add(out, &(uint32_t){address >> 32}, 4);
}

static void add_moved(struct assembly *out, uintptr_t at, const struct instruction *instruction) {
    enum { CALL_TO_JUMP = 0x30, HAS_INDEX = 4, LOOP = 0xe0 };
    const uint8_t *code = (const uint8_t *)at;
    uint8_t opcode = code[instruction->opcode_at];
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL)
        add_return_address(out, at + instruction->size);
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL) {
        add_jump(out, instruction->target);
    } else if (instruction->flow == FLOW_BRANCH) {
        out->failed |= opcode >= LOOP;
        add(out, (uint8_t[]){0x0f, 0x80 + opcode % 16}, 2);
        add_distance(out, instruction->target);
    } else {
        uint8_t *operand = out->at + instruction->operand_at;
        add_copy(out, at, instruction);
        if (instruction->flow == FLOW_INDIRECT_CALL) {
            out->failed |= *operand % 8 == HAS_INDEX; /* it may be relative to sp */
            *operand ^= CALL_TO_JUMP;
        }
    }
}

static bool is_padding(const uint8_t *code, const struct instruction *instruction) {
    const uint8_t *opcode = code + instruction->opcode_at;
    return *opcode == 0x90 || *opcode == 0xcc || (*opcode == 0x1f && opcode[-1] == 0x0f);
}

bool arch_make_detour(struct detour_code *detour, uintptr_t function, const void *hook,
                      const void *preserver) {
    uintptr_t at = function + (memcmp((const void *)function, LANDING_PAD, 4) ? 0 : 4);
    detour->jump = (struct range){at, at + JUMP_BYTES};
    struct assembly jump = {detour->jump_code, detour->jump_code, at, false};
    bool direct = !preserver && reaches(at + JUMP_BYTES, (uintptr_t)hook);
    add_jump(&jump, direct ? (uintptr_t)hook : detour->place);

    struct assembly out = {detour->code, detour->code, detour->place, jump.failed};
    add_relay(&out, hook, preserver);
    out.at = out.begin + 32;
    detour->original = here(&out);
    add(&out, LANDING_PAD, 4);
    detour->moved = here(&out);
    struct instruction instruction;
    for (bool ended = false; at < detour->jump.end; at += instruction.size) {
        if (!instruction_decode((const uint8_t *)at, LONGEST_INSTRUCTION, at, &instruction) ||
            (ended && !is_padding((const uint8_t *)at, &instruction)))
            return false;
        if (!ended)
            add_moved(&out, at, &instruction);
        ended |= instruction.flow != FLOW_ON && instruction.flow != FLOW_BRANCH;
        /* What follows a call is no padding, and would be returned to. */
        out.failed |=
            instruction.flow == FLOW_INDIRECT_CALL && at + instruction.size < detour->jump.end;
    }
    add_jump(&out, at);
    return !out.failed;
}
