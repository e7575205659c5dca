/* The frames of every architecture that has `.eh_frame`, and frame records to fall back on. Each of
 * them includes this file, and gives the rest in its machine.h. */
#include "unwind/frames.h"

#include <string.h>

#include "output/binaries.h"
#include "unwind/code_frames.h"
#include "unwind/fiber_roots.h"

#define PROLOGUE_BYTES 96

static bool is_signal_return(const struct object *object, uint64_t pc) {
    uint8_t code[16] = {0};
    return elf_file_read(&object->file, pc, code, sizeof code) && machine_is_signal_return(code);
}

/* makecontext gives a coroutine the first byte of a function as its return address. */
static bool starts_function(const struct object *object, uint64_t pc) {
    struct cfi_row row;
    return object_find_row(object, pc, &row) == CFI_FOUND && row.function == pc;
}

enum step_kind frames_compile(struct step *step, struct object *object, uint64_t pc,
                              bool interrupted) {
    uint64_t address = call_address(pc, interrupted);
    struct cfi_row row;
    struct go_frame go;
    enum cfi_result found = object_find_row(object, address, &row);
    if ((found != CFI_FOUND || row.signal_frame) && is_signal_return(object, pc)) {
        step->location = location_id(object->binary, pc);
        step->cfa_offset = MACHINE_SIGNAL_OFFSET;
        return STEP_SIGNAL;
    }
    if (found == CFI_FOUND && !interrupted && fiber_root_is_planted(object, pc, &row))
        return STEP_PLANTED;
    if (found != CFI_FOUND && go_find_frame(&object->go, pc, interrupted, &go))
        return step_from_go(step, object, go, interrupted);
    step->location = location_id(object->binary, address);
    if (found == CFI_FOUND) {
        if (step_is_first_sight(step))
            location_set_function(step->location, address - row.function);
        if (interrupted)
            code_correct_leaf(object, pc, &row);
        return step_from_row(step, &row);
    }
    if (found == CFI_MALFORMED)
        return STEP_MALFORMED;
    if (code_find_row(object, pc, interrupted, &row) == CFI_FOUND) {
        step->cfa_offset = row.state.cfa_offset;
        return row.signal_frame ? STEP_SIGNAL : step_from_row(step, &row);
    }
    uint64_t entry = object->file.segments ? object->file.header.e_entry : 0;
    bool is_root = (entry && address - entry < ENTRY_CODE_BYTES && object->tables.header &&
                    !starts_function(object, entry)) ||
                   (!interrupted && (starts_function(object, pc) || fiber_root_is_at(object, pc)));
    return is_root ? STEP_ROOT : STEP_NO_TABLES;
}

void frames_find_row(const struct object *object, uint64_t pc, bool interrupted,
                     struct cfi_row *row) {
    object_find_row(object, call_address(pc, interrupted), row);
}

static bool read_code(const struct walk *walk, uintptr_t address, uint8_t *bytes, size_t size) {
    const struct code *code = space_find(walk->space, address);
    if (code && code->object)
        return elf_file_read(&code->object->file, address - code->bias, bytes, size);
    return code && read_memory(walk->memory.tid, address, bytes, size);
}

static bool is_return_address(const struct walk *walk, uintptr_t word) {
    uint8_t code[8] = {0};
    return read_code(walk, machine_code_address(word) - sizeof code, code, sizeof code) &&
           machine_ends_with_call(code);
}

/* /proc does not give a blocked thread's frame pointer. It points to a pair of words that ends with
 * a return address, and `likely_place` is the lowest that it can be. */
static bool find_frame_pointer(struct walk *walk, uintptr_t likely_place) {
    uintptr_t word;
    for (uintptr_t at = likely_place; at - likely_place < SEARCHED_BYTES; at += WORD) {
        if (!stack_memory_read(&walk->memory, at + WORD, &word))
            return false;
        if (is_return_address(walk, word)) {
            walk->registers.value[REGISTER_FP] = at;
            walk->known |= BIT(REGISTER_FP);
            walk->guessed |= at != likely_place;
            return true;
        }
    }
    return false;
}

/* A prologue's pushes and its room for locals say how far the frame pointer is from sp. */
bool frames_infer_base(struct walk *walk, const struct step *step, const struct code *code) {
    if (step->cfa_register != REGISTER_FP)
        return false;
    struct cfi_row row;
    uint8_t prologue[PROLOGUE_BYTES] = {0};
    uintptr_t size = 0;
    uintptr_t call = walk->registers.pc - 1 - code->bias;
    if (object_find_row(code->object, call, &row) == CFI_FOUND)
        read_code(walk, row.function + code->bias, prologue,
                  MIN(sizeof prologue, call + 1 - row.function));
    if (MACHINE_CALL_PUSHES && step->count > 2)
        size = (step->count - 2) * WORD;
    size += machine_locals_size(prologue, sizeof prologue);
    return find_frame_pointer(walk, walk->registers.value[REGISTER_SP] + size);
}

static bool step_by_frame_pointer(struct walk *walk) {
    uintptr_t *value = walk->registers.value, sp = value[REGISTER_SP];
    if (!(walk->known & BIT(REGISTER_FP))) {
        walk->guessed = true;
        if (!find_frame_pointer(walk, sp))
            return false;
    }
    uintptr_t fp = value[REGISTER_FP];
    if (fp % WORD || fp < sp || !stack_memory_read(&walk->memory, fp, &value[REGISTER_FP]) ||
        !stack_memory_read(&walk->memory, walk->last_slot = fp + WORD, &walk->registers.pc))
        return false;
    value[REGISTER_SP] = fp + 2 * WORD;
    walk->registers.interrupted = false;
    return true;
}

bool frames_pass_over_caller(struct walk *walk, uintptr_t caller_sp) {
    (void)caller_sp;
    return step_by_frame_pointer(walk);
}

/* With a link register: if that leads out of the code at hand, no call has been made from it. Then
 * it has a frame only if the latest frame record holds the same address. */
static bool is_frameless_leaf(struct walk *walk) {
    const struct registers *registers = &walk->registers;
    uintptr_t caller = machine_code_address(registers->value[REGISTER_RA]), saved;
    return space_find(walk->space, caller) != space_find(walk->space, registers->pc) &&
           stack_memory_read(&walk->memory, registers->value[REGISTER_FP] + WORD, &saved) &&
           machine_code_address(saved) != caller;
}

/* Generated code is taken to keep frame pointers, and so are the vDSO, and the interpreter and
 * the stubs that call generated code. In a file, what else has no tables is mostly a stub with no
 * frame at all, or else a guess. */
bool frames_step_without_tables(struct walk *walk, const struct object *object) {
    struct registers *registers = &walk->registers;
    uintptr_t sp = registers->value[REGISTER_SP], caller = registers->value[REGISTER_RA];
    uint8_t code[16] = {0};
    if (registers->interrupted && (MACHINE_CALL_PUSHES || walk->known & BIT(REGISTER_RA))) {
        read_code(walk, registers->pc, code, sizeof code);
        int pushed = machine_bytes_before_frame(code);
        bool has_no_frame =
            pushed >= 0 || (object && (MACHINE_CALL_PUSHES || is_frameless_leaf(walk)));
        sp += MAX(pushed, 0);
        if (has_no_frame &&
            (!MACHINE_CALL_PUSHES || stack_memory_read(&walk->memory, sp, &caller)) &&
            is_return_address(walk, caller)) {
            registers->value[REGISTER_SP] = sp + MACHINE_CALL_PUSHES * WORD;
            registers->pc = caller;
            registers->interrupted = false;
            return true;
        }
    }
    walk->guessed |= object && object != walk->runtime && strcmp(object->path, "[vdso]");
    return step_by_frame_pointer(walk);
}
