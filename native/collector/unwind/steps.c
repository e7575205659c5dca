#include "steps.h"

#include "cgo.h"
#include "frames.h"
#include "output/binaries.h"

/* A 32-bit machine is likely to be short of memory. */
#define CACHE_SLOTS (sizeof(uintptr_t) == 4 ? 8192 : 32768)
#define SLOT_BYTES ((int)WORD)
#define ADDRESS_BITS 40

static bool add_saved(struct step *step, unsigned reg, int64_t offset) {
    if (step->count == MACHINE_SAVED_REGISTERS || offset % SLOT_BYTES ||
        offset / SLOT_BYTES != (int16_t)(offset / SLOT_BYTES))
        return false;
    step->registers[step->count] = reg;
    step->slots[step->count++] = offset / SLOT_BYTES;
    return true;
}

enum step_kind step_from_row(struct step *step, const struct cfi_row *row) {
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

bool step_is_first_sight(const struct step *step) {
    static uint8_t *seen;
    static size_t capacity;
    RESERVE(seen, capacity, step->location + 1ul);
    return !seen[step->location] && (seen[step->location] = true);
}

enum step_kind step_from_go(struct step *step, const struct object *object, struct go_frame frame,
                            bool interrupted) {
    step->location = location_id(object->binary, frame.address);
    if (object->is_stripped_go && step_is_first_sight(step))
        location_set_label(step->location, frame.name);
    if (frame.is_root || frame.function == object->file.header.e_entry)
        return STEP_ROOT;
    if (frame.switches_stack && FOLLOWS_CGO)
        return STEP_GO_SWITCH;
    if (frame.switches_stack && !interrupted)
        return STEP_NO_TABLES;
    step->cfa_register = REGISTER_SP;
    step->cfa_offset = frame.size + SLOT_BYTES * MACHINE_CALL_PUSHES;
    if (FOLLOWS_CGO && frame.size && !interrupted)
        add_saved(step, REGISTER_FP, -2 * SLOT_BYTES);
    if (MACHINE_CALL_PUSHES || frame.size)
        return add_saved(step, REGISTER_RA, MACHINE_CALL_PUSHES ? -SLOT_BYTES : -frame.size)
                   ? STEP_SIMPLE
                   : STEP_NO_TABLES;
    return STEP_SIMPLE;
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
        object_load(object);
        step->kind = frames_compile(step, object, pc, interrupted);
    }
    return step;
}
