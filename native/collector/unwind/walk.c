#include "walk.h"

#include <string.h>

#include "fiber_roots.h"
#include "finishing.h"
#include "frames.h"
#include "goroutines.h"
#include "moved_code.h"
#include "output/binaries.h"
#include "stack_cut.h"

/* A cut stack with fewer frames costs little, even if it shares none. */
#define FEW_FRAMES 256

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

static bool step_simply(struct walk *walk, const struct step *step, const struct code *code) {
    uintptr_t *value = walk->registers.value, sp = value[REGISTER_SP];
    if (unlikely(!(walk->known & BIT(step->cfa_register))) && !frames_infer_base(walk, step, code))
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
    if (unlikely(!(walk->known & BIT(REGISTER_RA))))
        return frames_pass_over_caller(walk, cfa);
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
    frames_find_row(code->object, registers->pc - code->bias, registers->interrupted, &row);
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

static void leave_trail(struct trail *trail, const struct registers *registers,
                        const struct code *code, uintptr_t address, size_t index) {
    if (trail->count < TRAIL_REGISTERS)
        memcpy(trail->registers[trail->count], registers->value, sizeof registers->value);
    trail->frames[trail->count++] =
        (struct trail_frame){code ? code->object : NULL, address - (code ? code->bias : 0),
                             registers->value[REGISTER_SP], index, registers->interrupted};
}

static bool advance(struct walk *walk, struct stack *stack, const struct code_map *map) {
    struct registers *registers = &walk->registers;
    uintptr_t pc = registers->pc = machine_code_address(registers->pc);
    uintptr_t address = call_address(pc, registers->interrupted);
    const struct code *code = space_find(walk->space, address);
    if (unlikely(code && !code->object && registers->interrupted)) {
        address = pc = registers->pc = moved_code_origin(walk->memory.tid, pc);
        code = space_find(walk->space, address);
    }
    if (!code && !registers->interrupted) {
        if (stack->ending == ENDING_BAD_FRAME && fiber_root_is_reached(walk))
            stack->ending = ENDING_ROOT;
        return false; /* for the reason that the step before gave */
    }
    if (stack->count == STACK_MAX_FRAMES) {
        stack->ending = ENDING_TOO_DEEP;
        return false;
    }
    const struct step *step = code && code->object
                                  ? step_at(code->object, pc - code->bias, registers->interrupted)
                                  : NULL;
    if (step && step->kind == STEP_NO_CALL)
        return false;
    if (step && step->kind == STEP_PLANTED) {
        stack->ending = ENDING_ROOT;
        return false;
    }
    if (unlikely(map->visit))
        map->visit(map->context, code, address, registers->value[REGISTER_SP],
                   step && step->kind == STEP_SIGNAL);
    if (unlikely(map->trail))
        leave_trail(map->trail, registers, code, address, stack->count);
    if (!step) {
        stack->frames[stack->count++] =
            location_id(code ? map->generated(map->context) : 0, address);
        stack->ending = ENDING_NO_UNWIND_INFO;
        walk->was_generated = true;
        return frames_step_without_tables(walk, NULL);
    }
    stack->frames[stack->count++] = step->location;
    stack->ending = ENDING_BAD_FRAME;
    if (walk->was_generated && step->kind == STEP_NO_TABLES)
        walk->runtime = code->object;
    walk->was_generated = false;
    if (unlikely(step->kind == STEP_GO_SWITCH))
        return goroutines_step(walk, code);
    walk->callee = address;
    switch (step->kind) {
    case STEP_SIMPLE:
        return step_simply(walk, step, code);
    case STEP_FULL:
        return step_fully(walk, code);
    case STEP_SIGNAL:
        return step_out_of_signal(walk, step);
    case STEP_NO_TABLES:
        stack->ending = ENDING_NO_UNWIND_INFO;
        return frames_step_without_tables(walk, code->object);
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
    struct walk walk = {map->space, .registers = snapshot->registers, .known = snapshot->known,
                        .is_still = snapshot->is_still};
    stack_memory_init(&walk.memory, snapshot->tid, snapshot->registers.value[REGISTER_SP],
                      snapshot->stack, snapshot->size);
    size_t first = stack->count, certain = first + 1;
    uintptr_t certain_slot = 0;
    if (map->trail)
        map->trail->count = 0;
    advance_function *other =
        snapshot->is_other_abi ? frames_begin_other_abi(&walk, snapshot) : NULL;
    bool stops_at_first = snapshot->is_other_abi && !other;
    while (unlikely(other) ? other(&walk, stack, map)
                           : advance(&walk, stack, map) && !stops_at_first) {
        slots[stack->count] = walk.last_slot;
        if (!walk.memory.left_copy) {
            certain = stack->count + 1;
            certain_slot = walk.last_slot;
        }
    }
    if (stops_at_first) {
        stack->ending = ENDING_OTHER_ABI;
        return;
    }
    bool read_late = walk.memory.left_copy && !snapshot->is_still;
    if (read_late && (stack->ending != ENDING_ROOT || has_moved_on(&walk, certain_slot))) {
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
    for (struct trail *trail = map->trail;
         trail && trail->count && trail->frames[trail->count - 1].index >= stack->count;)
        trail->count--;
}
