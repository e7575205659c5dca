/* Instructions have one size and no data lies between them, so a prologue is simple to find: a
 * function that calls saves x30, and it is the nearest before the call to do so. */
#include "reading.h"

#include "instruction.h"

#define LARGEST_FUNCTION (16u << 10) /* in instructions, like the next two */
#define LONGEST_PREAMBLE 16
#define LONGEST_PATH 200
#define NOP 0xd503201fu
#define MOVE_EXIT_TO_X8 0xd2800ba8u
#define SET_FRAME_POINTER 0x910003fdu /* add x29, sp, #0 */

enum { FP = REGISTER_FP, LR = REGISTER_RA, SP = REGISTER_SP, NONE = REGISTER_COUNT };

/* What an instruction does to the stack. */
struct effect {
    int32_t advance, offset;
    uint8_t first, second; /* the registers that it moves to or from sp + offset */
    bool loads, loses_sp;
    struct instruction instruction;
};

static uint32_t word_at(struct code_place place, const uint8_t *at) {
    return at >= place.begin && at + 4 <= place.end ? *(const uint32_t *)at : 0;
}

static int32_t signed_field(uint32_t word, unsigned lowest, unsigned bits) {
    return (int32_t)(word << (32 - lowest - bits)) >> (32 - bits);
}

static struct effect effect_at(struct code_place place, const uint8_t *at) {
    uint32_t word = word_at(place, at);
    struct effect effect = {.first = NONE, .second = NONE, .loads = word >> 22 & 1};
    bool from_sp = (word >> 5) % 32 == SP, to_sp = word % 32 == SP, is_vector = word >> 26 & 1;
    instruction_decode((const uint8_t *)&word, 4, (uintptr_t)at, &effect.instruction);
    if (!word)
        effect.instruction.flow = FLOW_END;
    if ((word & 0xbf800000) == 0x91000000 && to_sp) { /* add and sub of a constant */
        int32_t amount = (word >> 10) % 4096 << (word >> 22 & 1 ? 12 : 0);
        effect.advance = word >> 30 & 1 ? -amount : amount;
        effect.loses_sp = !from_sp;
    } else if (((word & 0xbfe00000) == 0x8b200000 || word >> 23 == 0x124) && to_sp) {
        effect.loses_sp = true; /* by a register, or by a mask */
    } else if (from_sp &&
               ((word & 0xfe000000) == 0xa8000000 || (word & 0xfe000000) == 0x6c000000)) {
        int32_t amount = 8 * signed_field(word, 15, 7); /* a pair */
        effect.advance = word >> 23 & 1 ? amount : 0;
        effect.offset = (word >> 23) % 4 == 1 ? 0 : amount;
        effect.first = is_vector ? NONE : word % 32;
        effect.second = is_vector ? NONE : (word >> 10) % 32;
    } else if (from_sp && (word & 0xfba00400) == 0xf8000400) { /* one, moving sp */
        effect.advance = signed_field(word, 12, 9);
        effect.offset = word >> 11 & 1 ? effect.advance : 0;
        effect.first = is_vector ? NONE : word % 32;
    } else if (from_sp && (word & 0xff800000) == 0xf9000000) {
        effect.offset = (word >> 10) % 4096 * 8;
        effect.first = word % 32;
    }
    return effect;
}

static bool is_call(struct effect effect) {
    return effect.instruction.flow == FLOW_CALL || effect.instruction.flow == FLOW_INDIRECT_CALL;
}

static bool saves_link(struct effect effect) {
    return !effect.loads && (effect.first == LR || effect.second == LR);
}

/* `sp` is where that is before the instruction, from wherever the caller counts. */
static void note_slots(struct cfi_state *state, struct effect effect, int32_t sp) {
    for (unsigned i = 0; i < 2; i++) {
        unsigned reg = i ? effect.second : effect.first;
        if (reg >= 19 && reg <= LR && (effect.loads || state->registers[reg].how == CFI_SAME))
            state->registers[reg] = (struct cfi_rule){CFI_AT_OFFSET, sp + effect.offset + 8 * i};
    }
}

/* A frame is made before x30 is saved in it, though not always by the same instruction. */
static const uint8_t *find_prologue(struct code_place place) {
    const uint8_t *at = place.pc;
    for (unsigned left = LARGEST_FUNCTION; !saves_link(effect_at(place, at -= 4));)
        if (!--left || at < place.begin)
            return NULL;
    const uint8_t *start = NULL;
    for (unsigned left = LONGEST_PREAMBLE; left; left--, at -= 4) {
        struct effect effect = effect_at(place, at);
        if (effect.advance > 0 || (start && effect.instruction.flow != FLOW_ON))
            break;
        start = effect.advance ? at : start;
    }
    return start;
}

/* A frame record lies at the bottom of a frame, so whatever moves sp later, the frame pointer keeps
 * its distance from the top. */
static bool from_prologue(struct code_place place, struct cfi_row *row) {
    const uint8_t *at = find_prologue(place);
    struct cfi_state state = {.cfa = {CFI_IN_REGISTER, SP}};
    int32_t sp = 0;
    bool in_prologue = true, moves_sp = false;
    int32_t fp = 0;
    for (; at && at < place.pc; at += 4) {
        struct effect effect = effect_at(place, at);
        uint32_t word = word_at(place, at);
        moves_sp |= effect.loses_sp || (!in_prologue && effect.advance < 0);
        if (!effect.loads && in_prologue && !moves_sp) /* later ones may be on other paths */
            note_slots(&state, effect, sp);
        if (in_prologue && (word & 0xffc003ff) == SET_FRAME_POINTER)
            fp = sp + (word >> 10) % 4096;
        in_prologue &= effect.instruction.flow == FLOW_ON || state.registers[LR].how == CFI_SAME;
        sp += in_prologue && effect.advance < 0 ? effect.advance : 0;
    }
    state.cfa.value = moves_sp ? FP : SP;
    state.cfa_offset = moves_sp ? -fp : -sp;
    *row = (struct cfi_row){.state = state};
    return state.cfa_offset && state.registers[LR].how != CFI_SAME;
}

/* Follows interrupted code as far as a return, or the saving of x30. Fails at a call. */
static bool to_return(struct code_place place, struct cfi_row *row) {
    struct cfi_state state = {.cfa = {CFI_IN_REGISTER, SP}};
    const uint8_t *at = place.pc, *fork = NULL;
    for (unsigned left = LONGEST_PATH; left; left--) {
        struct effect effect = effect_at(place, at);
        const uint8_t *target = (const uint8_t *)effect.instruction.target;
        if (effect.loses_sp || is_call(effect))
            return false;
        if (effect.instruction.flow == FLOW_END || effect.advance < 0) {
            for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
                state.registers[reg].value -= state.registers[reg].how ? state.cfa_offset : 0;
            *row = (struct cfi_row){.state = state};
            /* A jump by a table goes on in the same frame. */
            return effect.advance < 0 ? !state.cfa_offset || state.registers[LR].how
                                      : word_at(place, at) >> 21 != 0x6b0 || state.cfa_offset;
        }
        if (effect.loads)
            note_slots(&state, effect, state.cfa_offset);
        state.cfa_offset += effect.advance;
        fork = effect.instruction.flow == FLOW_BRANCH && target > at ? target : fork;
        if (effect.instruction.flow != FLOW_JUMP)
            at += 4;
        else /* a loop is left by its last branch */
            at = target <= at && fork > at ? fork : target;
    }
    return false;
}

bool reading_find_signal_row(struct code_place place, struct cfi_row *row) {
    (void)place, (void)row;
    return false; /* the walks know the trampoline themselves */
}

static bool is_root(struct code_place place) {
    if (place.interrupted || effect_at(place, place.pc - 4).instruction.flow != FLOW_INDIRECT_CALL)
        return false;
    struct effect after = effect_at(place, place.pc + 4);
    return word_at(place, place.pc) == MOVE_EXIT_TO_X8 ||
           (effect_at(place, place.pc).instruction.flow == FLOW_CALL &&
            (word_at(place, place.pc + 4) == NOP || after.advance < 0));
}

bool reading_find_row(struct code_place place, struct cfi_row *row) {
    if ((uintptr_t)place.pc % 4 || is_root(place))
        return false;
    if (place.interrupted)
        return to_return(place, row) || from_prologue(place, row);
    return is_call(effect_at(place, place.pc - 4)) && from_prologue(place, row);
}

bool reading_find_row_from(const uint8_t *start, struct code_place place, struct cfi_row *row) {
    bool found = reading_find_row(place, row);
    row->function = (uintptr_t)start;
    return found;
}

bool reading_find_root(struct code_place place, struct cfi_row *row) {
    *row = (struct cfi_row){.state.registers[LR].how = CFI_UNDEFINED};
    return (uintptr_t)place.pc % 4 == 0 && is_root(place);
}
