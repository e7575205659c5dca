#include "goroutines.h"

#include "cgo.h"

enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, WRAPPER_BYTES = 48 };

/* The target of the call or jump at `address`, whose bytes are `code`. */
static uint64_t target_of(uint64_t address, const uint8_t *code) {
    size_t size = *code == SHORT_JUMP ? 1 : 4;
    struct cursor in = {code + 1, code + 1 + size, false};
    return address + 1 + size + cursor_signed(&in, size);
}

static bool follows_call_of(const struct code *code, uintptr_t ra, uint64_t function) {
    uint8_t bytes[5] = {0};
    uint64_t call = ra - code->bias - sizeof bytes;
    elf_file_read(&code->object->file, call, bytes, sizeof bytes);
    return *bytes == CALL && target_of(call, bytes) == function;
}

/* The start of the C function that the walk has just left, or 0. */
static uintptr_t callee_of(const struct walk *walk) {
    const struct code *code = space_find(walk->space, walk->callee);
    struct cfi_row row;
    return code && code->object &&
                   object_find_row(code->object, walk->callee - code->bias, &row) == CFI_FOUND
               ? row.function + code->bias
               : 0;
}

/* cgo's wrapper of a function without a result ends in a jump. One to another file goes through a
 * stub, and shows only that it could be this callee. */
static bool leads_to(const struct walk *walk, uintptr_t wrapper, uintptr_t callee) {
    const struct code *code = space_find(walk->space, wrapper);
    uint8_t bytes[WRAPPER_BYTES] = {0};
    if (wrapper == callee || !code || !code->object)
        return wrapper == callee;
    const struct elf_file *file = &code->object->file;
    elf_file_read(file, wrapper - code->bias, bytes, sizeof bytes);
    struct cfi_row row;
    if (object_find_row(code->object, wrapper - code->bias, &row) != CFI_FOUND)
        return false;
    for (size_t i = 0; i + 5 <= sizeof bytes && i < row.size; i++) {
        uint64_t target = target_of(wrapper + i, bytes + i);
        if ((bytes[i] == JUMP || bytes[i] == SHORT_JUMP) && target == callee)
            return true;
        if (bytes[i] == JUMP && i + 5 == row.size && space_find(walk->space, callee) != code)
            return true;
    }
    return false;
}

/* A goroutine's stack is not in a sample's copy. It counts only if the goroutine is still, or
 * again, calling this C function, which is asmcgocall's first argument. */
static bool is_same_call(struct walk *walk, uintptr_t cfa) {
    uintptr_t wrapper;
    return stack_memory_read(&walk->memory, cfa, &wrapper) &&
           leads_to(walk, wrapper, callee_of(walk));
}

bool goroutines_step(struct walk *walk, const struct code *code) {
    struct registers *registers = &walk->registers;
    uintptr_t *value = registers->value, sp = value[REGISTER_SP], ra;
    uint64_t pc = registers->pc - code->bias;
    struct go_frame frame;
    struct cgo_slots slots;
    uint8_t bytes[CGO_CODE_BYTES] = {0};
    go_find_frame(&code->object->go, pc, registers->interrupted, &frame);
    elf_file_read(&code->object->file, pc, bytes, sizeof bytes);
    bool is_in_c = !registers->interrupted && cgo_find_slots(bytes, &slots);
    if (is_in_c && !cgo_switch_back(slots, &walk->memory.reader, &sp))
        return false;
    /* The frame pointer stays behind on the goroutine's stack. */
    uintptr_t cfa = is_in_c || !frame.size || !(walk->known & BIT(REGISTER_FP))
                        ? sp + frame.size + WORD
                        : value[REGISTER_FP] + 2 * WORD;
    if (!stack_memory_read(&walk->memory, cfa - WORD, &ra) ||
        !follows_call_of(code, ra, frame.function) ||
        (is_in_c && slots.goroutine >= 0 && !walk->is_still && !is_same_call(walk, cfa)))
        return false;
    if (frame.size && stack_memory_read(&walk->memory, cfa - 2 * WORD, &value[REGISTER_FP]))
        walk->known |= BIT(REGISTER_FP);
    walk->last_slot = cfa - WORD;
    value[REGISTER_SP] = cfa;
    registers->pc = ra;
    registers->interrupted = false;
    return true;
}
