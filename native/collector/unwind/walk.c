#include "walk.h"

#include <string.h>

#include "ehabi_frames.h"
#include "finishing.h"
#include "memory.h"
#include "moved_code.h"
#include "narrow.h"
#include "output/binaries.h"
#include "stack_cut.h"
#include "steps.h"

#define WORD sizeof(uintptr_t)
#define BIT(reg) (1u << (reg))
#define PROLOGUE_BYTES 96
/* A cut stack with fewer frames costs little, even if it shares none. */
#define FEW_FRAMES 256
#define SEARCHED_BYTES (128u << 10)

struct walk {
    const struct space *space;
    struct stack_memory memory;
    struct registers registers;
    uint32_t known;
    bool guessed;
    bool was_generated;           /* the frame before this one */
    const struct object *runtime; /* a file that calls generated code from code without tables */
    uintptr_t last_slot;          /* where the latest return address was read, or 0 */
};

void snapshot_set_registers(struct snapshot *snapshot, const uint64_t *words,
                            const uint8_t order[REGISTER_COUNT + 1]) {
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        snapshot->registers.value[i] = words[order[i]];
    snapshot->registers.pc = words[order[REGISTER_COUNT]];
    snapshot->registers.interrupted = true;
    snapshot->known = ALL_REGISTERS;
}

void snapshot_set_stopped(struct snapshot *snapshot, const void *registers) {
    static const uint8_t order[] = MACHINE_PTRACE_ORDER;
    uint64_t words[sizeof(struct user_regs_struct) / WORD] = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        memcpy(&words[i], (const uint8_t *)registers + i * WORD, WORD);
    snapshot_set_registers(snapshot, words, order);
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
static bool infer_frame_pointer(struct walk *walk, const struct step *step,
                                const struct code *code) {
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

/* The same where frames have no fixed layout: the return address is looked for instead. */
static bool infer_base(struct walk *walk, const struct step *step, const struct code *code) {
    struct registers *registers = &walk->registers;
    struct cfi_row row = {0};
    uintptr_t lowest = registers->value[REGISTER_SP], gap = WORD;
    for (unsigned i = 0; i < step->count; i++)
        gap = step->registers[i] == REGISTER_RA ? -step->slots[i] * WORD : gap;
    if (ehabi_find_prologue(frames_image(code->object), registers->pc - code->bias,
                            registers->interrupted, &row))
        lowest += row.state.cfa_offset - gap;
    uintptr_t slot = frames_find_return(walk->space, &walk->memory, lowest, gap);
    registers->value[step->cfa_register] = slot + gap - step->cfa_offset;
    walk->guessed |= slot != lowest;
    return slot;
}

static bool pass_over_caller(struct walk *walk, uintptr_t sp) {
    uintptr_t slot = frames_find_return(walk->space, &walk->memory, sp, WORD);
    walk->registers.value[REGISTER_SP] = slot + WORD;
    walk->registers.interrupted = false;
    walk->known = BIT(REGISTER_SP);
    walk->guessed = true;
    return slot && stack_memory_read(&walk->memory, slot, &walk->registers.pc);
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

static bool step_simply(struct walk *walk, const struct step *step, const struct code *code) {
    uintptr_t *value = walk->registers.value, sp = value[REGISTER_SP];
    if (unlikely(!(walk->known & BIT(step->cfa_register))) &&
        !(FRAMES_BY_EHABI
              ? infer_base(walk, step, code)
              : step->cfa_register == REGISTER_FP && infer_frame_pointer(walk, step, code)))
        return false;
    uintptr_t cfa = value[step->cfa_register] + step->cfa_offset;
    if (unlikely(cfa < sp) && strstr(code->object->path, "/" AGENT_FILE))
        sp = value[step->cfa_register]; /* from a stack of the agent's, back to the program's */
    for (unsigned i = 0; i < step->count; i++) {
        uintptr_t slot = cfa + step->slots[i] * (intptr_t)WORD;
        unsigned reg = step->registers[i];
        if (slot < sp) /* an epilogue has restored it, and the tables do not bother to say so */
            continue;
        if (!stack_memory_read(&walk->memory, slot, &value[reg]))
            return false;
        walk->known |= BIT(reg);
        walk->last_slot = reg == REGISTER_RA ? slot : walk->last_slot;
    }
    /* Nor does /proc give the link register. If it is not saved, the caller is passed over. */
    if (unlikely(!(walk->known & BIT(REGISTER_RA))))
        return FRAMES_BY_EHABI ? pass_over_caller(walk, cfa) : step_by_frame_pointer(walk);
    bool may_lack_frame = walk->registers.interrupted && !MACHINE_CALL_PUSHES;
    value[REGISTER_SP] = cfa;
    walk->registers.pc = value[REGISTER_RA];
    walk->registers.interrupted = false;
    return cfa + may_lack_frame > sp;
}

static bool step_fully(struct walk *walk, const struct code *code) {
    struct registers *registers = &walk->registers;
    uintptr_t sp = registers->value[REGISTER_SP];
    struct cfi_row row;
    if (FRAMES_BY_EHABI)
        ehabi_find(frames_image(code->object), registers->pc - code->bias, registers->interrupted,
                   &row);
    else
        object_find_row(code->object,
                        call_address(registers->pc, registers->interrupted) - code->bias, &row);
    bool was_leaf = registers->interrupted;
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        struct cfi_rule *rule = &row.state.registers[i];
        uintptr_t slot = sp + row.state.cfa_offset + rule->value;
        if (rule->how == CFI_AT_OFFSET && row.state.cfa.how == CFI_IN_REGISTER &&
            row.state.cfa.value == REGISTER_SP && slot < sp)
            rule->how = CFI_SAME;
        if (rule->how != CFI_SAME)
            walk->known |= BIT(i);
    }
    return cfi_step(&row, registers, &walk->memory.reader) &&
           (registers->interrupted || registers->value[REGISTER_SP] + was_leaf > sp);
}

static bool step_out_of_signal(struct walk *walk, const struct step *step) {
    static const uint8_t order[] = MACHINE_SIGNAL_ORDER;
    uintptr_t saved = walk->registers.value[REGISTER_SP] + step->cfa_offset;
    for (unsigned i = 0; i <= REGISTER_COUNT; i++)
        if (!stack_memory_read(&walk->memory, saved + order[i] * WORD,
                               i < REGISTER_COUNT ? &walk->registers.value[i]
                                                  : &walk->registers.pc))
            return false;
    walk->known = ALL_REGISTERS;
    return walk->registers.interrupted = true;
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
static bool step_without_tables(struct walk *walk, const struct object *object) {
    struct registers *registers = &walk->registers;
    uintptr_t sp = registers->value[REGISTER_SP], caller = registers->value[REGISTER_RA];
    uint8_t code[16] = {0};
    if (FRAMES_BY_EHABI) /* a file's code has been read already, in vain */
        return !object && frames_step_live(registers, &walk->memory);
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

/* Adds the current frame and moves to its caller. Returns false, with the ending set, at the end.
 */
static bool advance(struct walk *walk, struct stack *stack, const struct code_map *map) {
    struct registers *registers = &walk->registers;
    uintptr_t pc = registers->pc = machine_code_address(registers->pc);
    uintptr_t address = call_address(pc, registers->interrupted);
    const struct code *code = space_find(walk->space, address);
    if (unlikely(code && !code->object && registers->interrupted)) {
        address = pc = registers->pc = moved_code_origin(walk->memory.tid, pc);
        code = space_find(walk->space, address);
    }
    if (!code && !registers->interrupted)
        return false; /* for the reason that the step before gave */
    if (stack->count == STACK_MAX_FRAMES) {
        stack->ending = ENDING_TOO_DEEP;
        return false;
    }
    const struct step *step = code && code->object
                                  ? step_at(code->object, pc - code->bias, registers->interrupted)
                                  : NULL;
    if (FRAMES_BY_EHABI && step && step->kind == STEP_NO_CALL)
        return false;
    if (unlikely(map->visit))
        map->visit(map->context, code, address, registers->value[REGISTER_SP],
                   step && step->kind == STEP_SIGNAL);
    if (!step) {
        stack->frames[stack->count++] =
            location_id(code ? map->generated(map->context) : 0, address);
        stack->ending = ENDING_NO_UNWIND_INFO;
        walk->was_generated = true;
        return step_without_tables(walk, NULL);
    }
    stack->frames[stack->count++] = step->location;
    stack->ending = ENDING_BAD_FRAME;
    if (walk->was_generated && step->kind == STEP_NO_TABLES)
        walk->runtime = code->object;
    walk->was_generated = false;
    switch (step->kind) {
    case STEP_SIMPLE:
        return step_simply(walk, step, code);
    case STEP_FULL:
        return step_fully(walk, code);
    case STEP_SIGNAL:
        return step_out_of_signal(walk, step);
    case STEP_NO_TABLES:
        stack->ending = ENDING_NO_UNWIND_INFO;
        return step_without_tables(walk, code->object);
    default:
        stack->ending = step->kind == STEP_ROOT ? ENDING_ROOT : ENDING_BAD_UNWIND_INFO;
        return false;
    }
}

/* If the last return address in the copy is not in the live stack, what lies beyond is too new. */
static bool has_moved_on(struct walk *walk, uintptr_t slot) {
    uintptr_t then, now;
    return slot && stack_memory_read(&walk->memory, slot, &then) &&
           (!stack_memory_read_live(&walk->memory, slot, &now) || now != then);
}

/* `slots` has, for each frame, where the return address into it was. */
static void cut_for_sharing(struct stack *stack, size_t first, const uintptr_t *slots) {
    struct stack_cut cut = {0};
    if (stack->count - first < FEW_FRAMES)
        return;
    for (size_t i = first + stack_cut_first(stack->count - first); i < stack->count; i++)
        stack_cut_consider(&cut, i, slots[i]);
    stack->count = cut.kept;
}

void walk_stack(struct stack *stack, const struct snapshot *given, const struct code_map *map) {
    static uintptr_t slots[STACK_MAX_FRAMES + 1];
    const struct snapshot unwrapped = finishing_left_out(given), *snapshot = &unwrapped;
    struct walk walk = {map->space, .registers = snapshot->registers, .known = snapshot->known};
    stack_memory_init(&walk.memory, snapshot->tid, snapshot->registers.value[REGISTER_SP],
                      snapshot->stack, snapshot->size);
    size_t first = stack->count, certain = first + 1;
    uintptr_t certain_slot = 0;
    bool is_narrow = WALKS_NARROW && snapshot->is_other_abi;
    if (WALKS_NARROW && is_narrow)
        walk.registers = narrow_registers(snapshot);
    while (WALKS_NARROW && unlikely(is_narrow)
               ? narrow_advance(&walk.registers, &walk.memory, stack, map, &walk.last_slot,
                                &walk.guessed)
               : advance(&walk, stack, map) && !snapshot->is_other_abi) {
        slots[stack->count] = walk.last_slot;
        if (!walk.memory.left_copy) {
            certain = stack->count + 1;
            certain_slot = walk.last_slot;
        }
    }
    bool read_late = walk.memory.left_copy && !snapshot->is_still;
    if (snapshot->is_other_abi && !is_narrow) {
        stack->ending = ENDING_OTHER_ABI;
    } else if (read_late && (stack->ending != ENDING_ROOT || has_moved_on(&walk, certain_slot))) {
        bool lacks_tables = stack->ending == ENDING_NO_UNWIND_INFO && stack->count <= certain;
        if (stack->ending != ENDING_TOO_DEEP && !lacks_tables) {
            stack->count = MIN(stack->count, certain);
            stack->ending = ENDING_STACK_GONE;
        }
    } else if (stack->ending == ENDING_ROOT && (read_late || walk.guessed)) {
        stack->ending = ENDING_INFERRED;
    }
    if (stack->ending == ENDING_TOO_DEEP || stack->ending == ENDING_STACK_GONE)
        cut_for_sharing(stack, first, slots);
}
