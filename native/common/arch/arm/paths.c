/* The search is depth first, and goes straight on before it takes a branch. That is the way that
 * the compiler thought likely, so it seldom comes to a call that does not return. Past such a call
 * lie data and other functions; the path then ends at a literal, or where it needs the lr that the
 * call destroyed, or returns with some register spoilt. */
#include "paths.h"

#include "values.h"

#define MAX_INSTRUCTIONS 3000
#define MAX_FORKS 64
#define MAX_SNAPSHOTS 6
#define WINDOW_BYTES 8192u
#define CALL_DESTROYS (0xfu | BIT(IP) | BIT(LR))

struct place {
    uint32_t pc;
    uint8_t it;    /* the conditions that are left of an IT block, as the processor keeps them */
    uint8_t holds; /* a condition that the path has taken to be true */
    uint8_t snapshot;
    bool past_call : 1, popped_lr : 1;
};

struct search {
    struct ehabi_image *image;
    uint32_t goal; /* 0 for a return */
    bool from_sp, moves_sp, gave_up;
    enum certainty found;
    struct cfi_row *row;
    unsigned fp; /* a register that `row` could count from instead, or 0 */
    int32_t fp_offset;

    struct place at;
    struct values values;
    /* A fork goes on from a snapshot, and a new one is taken only when the frame has changed. */
    struct place forks[MAX_FORKS];
    struct values snapshots[MAX_SNAPSHOTS];
    unsigned fork_count;
    bool frame_changed;

    uint32_t start;
    uint32_t literals[WINDOW_BYTES / 4 / 32]; /* a bit for each word from `start` */
    uint32_t jumps[WINDOW_BYTES / 2 / 32];    /* one for each halfword, going round */
};

/* Returns what the bit was. */
static bool mark(uint32_t *bits, uint32_t index) {
    bool was_set = bits[index / 32] & BIT(index % 32);
    bits[index / 32] |= BIT(index % 32);
    return was_set;
}

static void note_literal(struct search *search, const struct effect *effect) {
    for (int i = 0; i < effect->amount; i += 4)
        if (effect->address + i - search->start < WINDOW_BYTES)
            mark(search->literals, (effect->address + i - search->start) / 4);
}

static bool is_literal(const struct search *search, uint32_t pc) {
    uint32_t index = (pc - search->start) / 4;
    return index < WINDOW_BYTES / 4 && search->literals[index / 32] & BIT(index % 32);
}

/* Every loop has a jump, so only those are remembered, and the forks. */
static bool is_new_jump(struct search *search) {
    return !mark(search->jumps, search->at.pc % WINDOW_BYTES / 2);
}

static struct place jumped(struct place place, uint32_t target) {
    place.pc = target;
    place.it = 0;
    place.holds = ALWAYS;
    return place;
}

static void fork_to(struct search *search, struct place place) {
    bool is_first = !search->fork_count;
    place.snapshot =
        is_first ? 0 : search->forks[search->fork_count - 1].snapshot + search->frame_changed;
    if (search->fork_count == MAX_FORKS || place.snapshot == MAX_SNAPSHOTS) {
        search->gave_up = true;
        return;
    }
    if (is_first || search->frame_changed)
        search->snapshots[place.snapshot] = search->values;
    search->frame_changed = false;
    search->forks[search->fork_count++] = place;
}

static bool take_fork(struct search *search) {
    if (!search->fork_count)
        return false;
    search->at = search->forks[--search->fork_count];
    search->values = search->snapshots[search->at.snapshot];
    search->frame_changed =
        search->fork_count && search->forks[search->fork_count - 1].snapshot != search->at.snapshot;
    return true;
}

/* A register that points into the frame may be the frame pointer, or just a variable. Which it is
 * shows only once some path has moved sp. */
static void note_frame(struct search *search, enum certainty certainty) {
    const struct values *values = &search->values;
    struct cfi_row row;
    if (certainty <= search->found)
        return;
    unsigned fp = search->at.pc & 1 && values_row_at_end(values, 7, &row) ? 7 : 11;
    bool has_fp = values_row_at_end(values, fp, &row);
    int32_t fp_offset = -values->of[fp].offset;
    if ((!values_row_at_end(values, SP, &row) && !has_fp) ||
        (certainty == PATH_LIKELY && row.state.registers[LR].how == CFI_SAME))
        return;
    *search->row = row;
    search->found = certainty;
    search->fp = has_fp ? fp : 0;
    search->fp_offset = fp_offset;
}

static bool is_done(const struct search *search) {
    if (!search->goal)
        return search->found >= PATH_PAST_CALLS;
    return search->found == PATH_CERTAIN && (!search->fp || search->moves_sp || search->from_sp);
}

/* The pc has been given a value from a register or from memory. */
static void leave(struct search *search, const struct effect *effect) {
    struct value target = search->values.of[PC], lr = search->values.of[LR];
    bool is_pop =
        effect->kind == EFFECT_LOAD && (effect->from == SP || effect->registers != BIT(PC));
    bool is_move = effect->kind == EFFECT_ADD && !effect->amount;
    /* Thumb-1 cannot pop lr, and returns through a low register. */
    bool returns =
        is_pop ||
        (is_move && (effect->from == LR || (target.kind == VALUE_LOADED &&
                                            lr.kind != VALUE_LOADED && target.base == SP)));
    /* A linker's stubs jump through ip or a literal. */
    bool is_stub = effect->kind == EFFECT_LITERAL ||
                   ((is_move || effect->kind == EFFECT_LOAD) && effect->from == IP);
    if (search->goal) {
        if (!returns)
            note_frame(search, PATH_LIKELY);
        return;
    }
    struct cfi_row row;
    bool is_exit = returns || is_stub || (is_move && lr.kind == VALUE_LOADED);
    enum certainty certainty = !is_exit               ? PATH_LIKELY
                               : search->at.past_call ? PATH_PAST_CALLS
                                                      : PATH_CERTAIN;
    if (certainty > search->found &&
        values_row_at_start(&search->values, returns ? target : lr, &row)) {
        *search->row = row;
        search->found = certainty;
    }
}

static unsigned written_by(const struct effect *effect) {
    switch (effect->kind) {
    case EFFECT_ADD:
    case EFFECT_ADD_REGISTER:
    case EFFECT_SHIFT:
    case EFFECT_CONSTANT:
        return BIT(effect->to);
    case EFFECT_LOAD:
    case EFFECT_STORE:
        return (effect->kind == EFFECT_LOAD ? effect->registers : 0) |
               (effect->advance ? BIT(effect->from) : 0);
    default:
        return effect->registers;
    }
}

/* Returns whether the instruction runs on this path. The other case, if it matters, is forked. */
static bool settle_condition(struct search *search, const struct effect *effect) {
    struct place *at = &search->at;
    unsigned condition = at->it ? at->it >> 4 : effect->condition;
    at->it = at->it & 7 ? (at->it & 0xe0) | (at->it << 1 & 0x1f) : 0;
    if (condition < ALWAYS && condition / 2 == at->holds / 2)
        return condition == at->holds;
    at->holds = ALWAYS;
    if (condition == ALWAYS)
        return true;
    if (effect->kind == EFFECT_JUMP) {
        if (is_new_jump(search))
            fork_to(search, jumped(*at, effect->address));
        return false;
    }
    if (written_by(effect) & (BIT(SP) | BIT(PC))) {
        at->holds = condition ^ 1;
        if (is_new_jump(search))
            fork_to(search, *at);
        at->holds = condition;
    }
    return true;
}

static bool compute(struct search *search, const struct effect *effect) {
    struct values *values = &search->values;
    unsigned written = written_by(effect);
    struct value sp = values->of[SP], lr = values->of[LR];
    if (effect->kind == EFFECT_STORE && written & BIT(SP) && effect->registers & BIT(LR) &&
        (lr.kind == VALUE_UNKNOWN || (search->goal && values->saved_at[LR].kind)))
        return false; /* the next function's prologue */
    if (effect->kind == EFFECT_LITERAL)
        note_literal(search, effect);
    search->at.popped_lr |= effect->kind == EFFECT_LOAD && written & BIT(SP) && written & BIT(LR);
    values_apply(values, effect, search->image);
    if (written & BIT(PC)) {
        leave(search, effect);
        return false;
    }
    bool is_lost = values->of[SP].kind != VALUE_SUM || values->of[SP].base != SP;
    if (search->from_sp && is_lost)
        values->of[SP] = sp;
    else if (is_lost || (effect->kind == EFFECT_ADD && effect->to == SP && effect->from != SP))
        search->moves_sp = !search->from_sp;
    if (search->goal && !is_lost && values->of[SP].offset >= 0 && sp.offset < 0)
        return false; /* the frame is gone, and a tail call would lead astray */
    search->frame_changed |=
        written & BIT(SP) || (written & BIT(LR) && lr.kind != values->of[LR].kind) ||
        (effect->kind == EFFECT_ADD && effect->from == SP && written & (BIT(7) | BIT(11))) ||
        (effect->kind == EFFECT_STORE && effect->registers & BIT(LR) && value_is_original(lr));
    return true;
}

/* Returns false if the path ends here. */
static bool advance(struct search *search) {
    struct place *at = &search->at;
    if (at->pc == search->goal)
        note_frame(search, PATH_CERTAIN);
    if (is_literal(search, at->pc))
        return false;
    struct effect effect = effect_at(search->image, at->pc);
    at->pc += effect.size;
    if (!settle_condition(search, &effect))
        return true;
    switch (effect.kind) {
    case EFFECT_INVALID:
        return false;
    case EFFECT_IT:
        at->it = effect.amount;
        return true;
    case EFFECT_JUMP:
        if (at->popped_lr) { /* a tail call is as good as a return */
            search->values.of[PC] = search->values.of[LR];
            leave(search, &(struct effect){.kind = EFFECT_ADD, .to = PC, .from = LR});
        }
        if (at->popped_lr || !is_new_jump(search))
            return false;
        *at = jumped(*at, effect.address);
        return true;
    case EFFECT_LINK:
        at->pc += 4;
        __attribute__((fallthrough));
    case EFFECT_CALL:
        search->frame_changed |= search->values.of[LR].kind != VALUE_UNKNOWN;
        values_forget(&search->values, CALL_DESTROYS);
        at->past_call = true;
        if (search->goal && search->gave_up)
            note_frame(search, PATH_LIKELY);
        return true;
    default:
        return compute(search, &effect);
    }
}

static enum certainty explore(struct search *search, uint32_t start, unsigned destroyed) {
    search->moves_sp = search->gave_up = false;
    search->found = PATH_NONE;
    search->fork_count = 0;
    search->at = (struct place){.pc = start, .holds = ALWAYS, .past_call = destroyed};
    search->start = ALIGN_DOWN(start, 4);
    for (size_t i = 0; i < COUNT_OF(search->jumps); i++)
        search->jumps[i] = search->literals[i / 2] = 0;
    values_init(&search->values);
    values_forget(&search->values, destroyed);
    for (int left = MAX_INSTRUCTIONS; left && !is_done(search); left--) {
        search->gave_up |= left < MAX_INSTRUCTIONS / 4;
        if (!advance(search) && !take_fork(search))
            break;
    }
    return search->found;
}

enum certainty path_to_return(struct ehabi_image *image, uint32_t pc, bool interrupted,
                              struct cfi_row *row) {
    struct search search; /* large, and so not cleared as a whole */
    search.image = image;
    search.goal = 0;
    search.from_sp = false;
    search.row = row;
    return explore(&search, pc, interrupted ? 0 : CALL_DESTROYS);
}

enum certainty path_from_start(struct ehabi_image *image, uint32_t start, uint32_t pc, bool from_sp,
                               struct cfi_row *row) {
    struct search search;
    search.image = image;
    search.goal = pc;
    search.from_sp = from_sp;
    search.row = row;
    enum certainty found = explore(&search, start, 0);
    if (found && search.fp && search.moves_sp) {
        row->state.cfa.value = search.fp;
        row->state.cfa_offset = search.fp_offset;
    }
    return found;
}
