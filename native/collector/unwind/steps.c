#include "steps.h"

#include "code_frames.h"
#include "ehabi_frames.h"
#include "output/binaries.h"

/* A 32-bit machine is likely to be short of memory. */
#define CACHE_SLOTS (sizeof(uintptr_t) == 4 ? 8192 : 32768)
#define WORD ((int)sizeof(uintptr_t))
#define ADDRESS_BITS 40
/* The loader's entry code has no tables, and ends within this many bytes. */
#define ENTRY_CODE_BYTES 128

static bool add_saved(struct step *step, unsigned reg, int64_t offset) {
    if (step->count == MACHINE_SAVED_REGISTERS || offset % WORD ||
        offset / WORD != (int16_t)(offset / WORD))
        return false;
    step->registers[step->count] = reg;
    step->slots[step->count++] = offset / WORD;
    return true;
}

static enum step_kind from_row(struct step *step, const struct cfi_row *row) {
    const struct cfi_state *state = &row->state;
    if (state->registers[REGISTER_RA].how == CFI_UNDEFINED)
        return STEP_ROOT;
    if (row->signal_frame || state->cfa.how != CFI_IN_REGISTER ||
        (uint32_t)state->cfa.value >= REGISTER_COUNT ||
        state->registers[REGISTER_SP].how != CFI_SAME)
        return STEP_FULL;
    step->cfa_register = state->cfa.value;
    step->cfa_offset = state->cfa_offset;
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        struct cfi_rule rule = state->registers[i];
        if (rule.how != CFI_SAME && (rule.how != CFI_AT_OFFSET || !add_saved(step, i, rule.value)))
            return STEP_FULL;
    }
    return STEP_SIMPLE;
}

static enum step_kind from_go(struct step *step, const struct go_frame *frame, bool interrupted) {
    if (frame->is_root)
        return STEP_ROOT;
    if (frame->switches_stack && !interrupted)
        return STEP_NO_TABLES;
    step->cfa_register = REGISTER_SP;
    step->cfa_offset = frame->size + WORD * MACHINE_CALL_PUSHES;
    if (MACHINE_CALL_PUSHES || frame->size)
        return add_saved(step, REGISTER_RA, MACHINE_CALL_PUSHES ? -WORD : -frame->size)
                   ? STEP_SIMPLE
                   : STEP_NO_TABLES;
    return STEP_SIMPLE;
}

static bool is_signal_return(const struct object *object, uint64_t pc) {
    uint8_t code[16] = {0};
    return elf_file_read(&object->file, pc, code, sizeof code) && machine_is_signal_return(code);
}

/* makecontext gives a coroutine the first byte of a function as its return address. */
static bool starts_function(const struct object *object, uint64_t pc) {
    struct cfi_row row;
    return object_find_row(object, pc, &row) == CFI_FOUND && row.function == pc;
}

static bool is_first_sight(uint32_t location) {
    static uint8_t *seen;
    static size_t capacity;
    RESERVE(seen, capacity, location + 1ul);
    return !seen[location] && (seen[location] = true);
}

static enum step_kind compile_by_ehabi(struct step *step, const struct object *object, uint64_t pc,
                                       bool interrupted) {
    uint64_t address = call_address(pc, interrupted), function;
    struct ehabi_image *image = frames_image(object);
    struct cfi_row row, from_sp;
    if ((step->cfa_offset = ehabi_signal_offset(image, pc))) {
        step->location = location_id(object->binary, call_address(pc, true));
        return STEP_SIGNAL;
    }
    enum cfi_result found = ehabi_find(image, pc, interrupted, &row);
    if (found == CFI_NO_CALL)
        return STEP_NO_CALL;
    step->location = location_id(object->binary, address);
    if (found != CFI_FOUND)
        return found == CFI_ABSENT ? STEP_NO_TABLES : STEP_MALFORMED;
    from_sp = row;
    if (row.state.cfa_offset && is_first_sight(step->location) &&
        (function = ehabi_find_prologue(image, pc, interrupted, &from_sp)))
        location_set_function(step->location, address - function);
    return from_row(step, &row);
}

static enum step_kind compile(struct step *step, struct object *object, uint64_t pc,
                              bool interrupted) {
    uint64_t address = call_address(pc, interrupted);
    struct cfi_row row;
    struct go_frame go;
    object_load(object);
    if (FRAMES_BY_EHABI && !go_find_frame(&object->go, address, &go))
        return compile_by_ehabi(step, object, pc, interrupted);
    enum cfi_result found = object_find_row(object, address, &row);
    if ((found != CFI_FOUND || row.signal_frame) && is_signal_return(object, pc)) {
        step->location = location_id(object->binary, pc);
        step->cfa_offset = MACHINE_SIGNAL_OFFSET;
        return STEP_SIGNAL;
    }
    step->location = location_id(object->binary, address);
    if (found == CFI_FOUND) {
        if (is_first_sight(step->location))
            location_set_function(step->location, address - row.function);
        if (interrupted)
            code_correct_leaf(object, pc, &row);
        return from_row(step, &row);
    }
    if (go_find_frame(&object->go, address, &go)) {
        if (!object->go.has_symbols && is_first_sight(step->location))
            location_set_label(step->location, go.name);
        go.is_root |= go.function == object->file.header.e_entry;
        return from_go(step, &go, interrupted);
    }
    if (found == CFI_MALFORMED)
        return STEP_MALFORMED;
    if (code_find_row(object, pc, interrupted, &row) == CFI_FOUND) {
        step->cfa_offset = row.state.cfa_offset;
        return row.signal_frame ? STEP_SIGNAL : from_row(step, &row);
    }
    uint64_t entry = object->file.segments ? object->file.header.e_entry : 0;
    bool is_root = (entry && address - entry < ENTRY_CODE_BYTES && object->tables.header &&
                    !starts_function(object, entry)) ||
                   (!interrupted && starts_function(object, pc));
    return is_root ? STEP_ROOT : STEP_NO_TABLES;
}

const struct step *step_at(struct object *object, uint64_t pc, bool interrupted) {
    static struct step *cache;
    if (unlikely(!cache))
        cache = allocate(CACHE_SLOTS * sizeof *cache);
    uint64_t key = ((uint64_t)object->number << ADDRESS_BITS ^ pc) << 1 | interrupted;
    /* Places where a sample struck are many and seldom recur, so they get a half to themselves. */
    struct step *step = &cache[hash_step(0, key) % (CACHE_SLOTS / 2) * 2 + interrupted];
    if (unlikely(step->key != key)) {
        *step = (struct step){.key = key};
        step->kind = compile(step, object, pc, interrupted);
    }
    return step;
}
