#include "cgo.h"

enum { LOAD_FROM = 0x8b, SUBTRACT = 0x2b, RSI = 6, RDI = 7 };

/* Takes `OPERATION offset(%rsp), REGISTER`, and returns the offset, or else -1. */
static int8_t take_slot(const uint8_t **code, uint8_t operation, uint8_t reg) {
    const uint8_t *at = *code;
    if (at[0] != 0x48 || at[1] != operation || (at[2] & ~0x40) != (reg << 3 | 4) || at[3] != 0x24)
        return -1;
    *code += at[2] & 0x40 ? 5 : 4;
    return at[2] & 0x40 ? at[4] : 0;
}

static bool take(const uint8_t **code, uint64_t bytes, size_t size) {
    bool is_there = cursor_unsigned(&(struct cursor){*code, *code + size, false}, size) == bytes;
    *code += is_there ? size : 0;
    return is_there;
}

bool cgo_find_slots(const uint8_t code[CGO_CODE_BYTES], struct cgo_slots *slots) {
    if (!FOLLOWS_CGO)
        return false;
    *slots = (struct cgo_slots){-1, take_slot(&code, LOAD_FROM, RSI)};
    if (slots->depth >= 0)
        return take(&code, 0xf48948, 3); /* mov %rsi, %rsp */
    /* A position-independent program first finds its thread's storage, through %rcx. */
    for (int skipped = 0; skipped < 16; skipped++) {
        const uint8_t *at = code + skipped;
        if ((slots->goroutine = take_slot(&at, LOAD_FROM, RDI)) >= 0 &&
            take(&at, 0x08778b48, 4)) /* mov 8(%rdi), %rsi */
            return (slots->depth = take_slot(&at, SUBTRACT, RSI)) >= 0;
    }
    return false;
}

/* A goroutine's descriptor starts with the bounds of its stack. */
bool cgo_switch_back(struct cgo_slots slots, struct word_reader *memory, uintptr_t *sp) {
    uintptr_t goroutine, top, depth;
    if (slots.goroutine < 0)
        return memory->read(memory, *sp + slots.depth, sp);
    if (!memory->read(memory, *sp + slots.depth, &depth) ||
        !memory->read(memory, *sp + slots.goroutine, &goroutine) ||
        !memory->read(memory, goroutine + sizeof top, &top))
        return false;
    *sp = top - depth;
    return true;
}
