#include "fiber_roots.h"

#include "fibers.h"

#define SEARCHED_FOR_ROOT (32u << 10)

bool fiber_root_is_at(const struct object *object, uint64_t pc) {
    uint8_t code[FIBER_BYTES] = {0};
    elf_file_read(&object->file, pc - FIBER_BYTES_BEFORE, code, sizeof code);
    return fiber_is_finish(code);
}

bool fiber_root_is_planted(const struct object *object, uint64_t pc, const struct cfi_row *row) {
    uint8_t code[FIBER_BYTES_BEFORE] = {0};
    return fiber_may_be_planted(row, pc) &&
           elf_file_read(&object->file, pc - sizeof code, code, sizeof code) &&
           fiber_follows_return(code);
}

static bool returns_to_root(const struct space *space, uintptr_t word) {
    uintptr_t call = machine_code_address(word) - 1;
    const struct code *code = space_find(space, call);
    if (!code || !code->object)
        return false;
    struct cfi_row row;
    object_load(code->object);
    if (object_find_row(code->object, call - code->bias, &row) == CFI_FOUND)
        return row.state.registers[REGISTER_RA].how == CFI_UNDEFINED;
    return call - code->bias - code->object->file.header.e_entry < ENTRY_CODE_BYTES;
}

static bool has_root_above(struct walk *walk, uintptr_t sp) {
    struct stack_memory memory = walk->memory;
    uintptr_t end = walk->is_still ? sp + SEARCHED_FOR_ROOT : memory.sp + memory.size, word;
    for (; sp + WORD <= end && stack_memory_read(&memory, sp, &word); sp += WORD)
        if (returns_to_root(walk->space, word))
            return true;
    return false;
}

/* Ruby's fibers and many home-made ones begin with a null return address. Wrong tables lead to one
 * too, but then the frames of the thread's start still lie above. */
bool fiber_root_is_reached(struct walk *walk) {
    static struct finding {
        uint64_t key;
        bool is_root;
    } findings[256];
    uintptr_t sp = walk->registers.value[REGISTER_SP];
    if (fiber_is_dummy(walk->registers.pc))
        return true;
    if (walk->registers.pc || FRAMES_BY_EHABI || walk->guessed ||
        (walk->memory.left_copy && !walk->is_still))
        return false;
    uint64_t key = hash_step(walk->memory.tid, sp) | 1;
    struct finding *known = &findings[key / 2 % COUNT_OF(findings)];
    if (known->key != key)
        *known = (struct finding){key, !has_root_above(walk, sp)};
    return walk->guessed = known->is_root;
}
