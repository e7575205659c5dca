/* Chooses between the tables, the epilogue and the prologue. */
#include "exidx.h"
#include "paths.h"

#define LARGEST_FUNCTION (32u << 10)
#define LITERAL_REACH 4100
#define MAX_PROLOGUES 6
#define ENTRY_CODE_BYTES 160
#define KERNEL_HELPERS 0xffff0f60u

enum { CALL_EXIT = 1, CALL_SIGRETURN = 119, CALL_RT_SIGRETURN = 173 };

/* If the code at `pc` is `mov r7, #N; svc`, then N; otherwise 0. */
static int32_t system_call_at(struct ehabi_image *image, uint32_t pc) {
    struct effect effect = effect_at(image, pc);
    uint32_t next;
    if (effect.kind != EFFECT_CONSTANT || effect.to != 7)
        return 0;
    image_word(image, (pc & ~1u) + effect.size, &next);
    return (pc & 1 ? (next & 0xffff) == 0xdf00 : next >> 24 == 0xef) ? effect.amount : 0;
}

/* The kernel's frame is a ucontext, which in the newer kind comes after a siginfo. */
uint32_t ehabi_signal_offset(struct ehabi_image *image, uint32_t pc) {
    enum { SIGINFO_BYTES = 128, R0_IN_CONTEXT = 32 };
    int32_t call = system_call_at(image, pc);
    return call == CALL_SIGRETURN      ? R0_IN_CONTEXT
           : call == CALL_RT_SIGRETURN ? SIGINFO_BYTES + R0_IN_CONTEXT
                                       : 0;
}

bool ehabi_follows_call(struct ehabi_image *image, uint32_t pc) {
    struct effect wide = effect_at(image, pc - 4);
    if (wide.kind == EFFECT_CALL && wide.size == 4)
        return true;
    struct effect other = effect_at(image, pc & 1 ? pc - 2 : pc - 8);
    return pc & 1 ? other.kind == EFFECT_CALL && other.size == 2 : other.kind == EFFECT_LINK;
}

/* Most ARM instructions have the condition "always" in their top four bits, and next to none have
 * the conditions 4 to 7, which is how Thumb's commonest ones begin. */
static uint32_t with_mode(struct ehabi_image *image, uint32_t pc, bool interrupted) {
    uint32_t word;
    if (!interrupted || !image->guesses_mode || pc & 1)
        return pc;
    image_word(image, pc - 4, &word);
    if (pc & 2 || word >> 16 == 0xdf00 || word == 0xef000000) /* the last two are svc */
        return pc | (word != 0xef000000);
    int score = 0;
    for (int i = -6; i < 10; i++) {
        image_word(image, pc + 4 * i, &word);
        bool starts_wide_thumb = (word & 0xffff) >= 0xe800 && (word & 0xffff) < 0xff00;
        if (word >> 28 == ALWAYS)
            score += word >> 27 & 1 ? 1 : 3;
        else if (word >> 30 == 1 || starts_wide_thumb)
            score -= 3;
    }
    return pc | (score < 3);
}

/* Whether some Thumb instruction loads the word at `address`. ARM's data seldom looks like a push.
 */
static bool is_data(struct ehabi_image *image, uint32_t address) {
    uint16_t code;
    for (uint32_t at = address - 2;
         address - at < LITERAL_REACH && image->read(image, at - 1, &code); at -= 2) {
        if (code >> 11 != 9 && (code & 0xe80f) != 0xe80f)
            continue;
        struct effect effect = effect_at(image, at);
        if (effect.kind == EFFECT_LITERAL && address - 1 - effect.address < (uint32_t)effect.amount)
            return true;
    }
    return false;
}

/* A load or store of r11 with a large offset ends like a push. So may a call end like its start. */
static bool is_second_half(struct ehabi_image *image, uint32_t address) {
    uint32_t before;
    image_word(image, address - 5, &before);
    return (before >> 16 & 0xff00) == 0xf800 && (before & 0xf800) != 0xf000;
}

static bool is_push(const struct effect *effect) {
    return effect->kind == EFFECT_STORE && effect->from == SP && effect->advance < 0 &&
           effect->condition == ALWAYS;
}

/* Before its main push, a function may make room for arguments, or note sp for an APCS frame. */
static uint32_t with_preamble(struct ehabi_image *image, uint32_t push) {
    uint32_t start = push, step = push & 1 ? 2 : 4;
    for (uint32_t at = push - step; push - at <= 12; at -= step) {
        struct effect effect = effect_at(image, at);
        bool from_sp = effect.kind == EFFECT_ADD && effect.from == SP;
        if ((is_push(&effect) && effect.registers < BIT(4) && effect.registers & BIT(3)) ||
            (from_sp && effect.to == SP && effect.amount < 0 && effect.amount >= -16) ||
            (from_sp && effect.to == IP && !effect.amount))
            start = at;
    }
    return start;
}

static bool agree(const struct cfi_state *a, const struct cfi_state *b) {
    for (unsigned reg = 4; reg <= LR; reg++)
        if (reg != SP && a->registers[reg].value != b->registers[reg].value)
            return false;
    return a->cfa.value != b->cfa.value || a->cfa_offset == b->cfa_offset;
}

struct prologues {
    uint32_t pc, push; /* the latest that was tried */
    int tries;
    bool from_sp;
    const struct cfi_state *expected; /* or NULL; a push that bears it out needs no closer look */
};

/* Looks back for the next push from which a path leads to the pc. */
static enum certainty next_prologue(struct ehabi_image *image, struct prologues *search,
                                    struct cfi_row *row) {
    uint32_t pc = search->pc, at;
    uint16_t high;
    while (search->tries && pc - (at = search->push -= pc & 1 ? 2 : 4) < LARGEST_FUNCTION &&
           image->read(image, pc & 1 ? at - 1 : at + 2, &high)) {
        if ((high & 15) != SP && (high & 0xfe00) != 0xb400) /* a quick way past most */
            continue;
        struct effect effect = effect_at(image, at);
        if (!is_push(&effect) || !(effect.registers & (BIT(4) | BIT(7) | BIT(11) | BIT(LR))) ||
            (pc & 1 && is_second_half(image, at)))
            continue;
        enum certainty found =
            path_from_start(image, with_preamble(image, at), pc, search->from_sp, row);
        bool is_expected = found && search->expected && agree(search->expected, &row->state);
        if (pc & 1 && !is_expected && is_data(image, at))
            continue;
        search->tries--;
        if (found)
            return found;
    }
    search->tries = 0;
    return PATH_NONE;
}

/* Data may look like a push, and a path onwards may stray past a call that never returns. So a
 * prologue that bears out the epilogue is best; failing that, the nearest. `row` comes with what
 * the way `ahead` gave. */
static enum certainty with_prologue(struct ehabi_image *image, uint32_t pc, enum certainty ahead,
                                    bool interrupted, struct cfi_row *row) {
    struct cfi_row nearest, other;
    struct prologues search = {pc, pc, MAX_PROLOGUES, false, ahead ? &row->state : NULL};
    enum certainty behind = next_prologue(image, &search, &nearest);
    if (!behind)
        return ahead;
    other = nearest;
    while (ahead == PATH_PAST_CALLS) {
        if (agree(&row->state, &other.state)) {
            if (row->state.cfa.value == SP)
                *row = other;
            return PATH_CERTAIN;
        }
        if (next_prologue(image, &search, &other) < behind)
            break;
    }
    /* An interrupted function may not have come to its own push, if it has one at all. */
    if (interrupted && behind < ahead && row->state.registers[LR].how == CFI_SAME)
        return ahead;
    *row = nearest;
    return MAX(behind, PATH_PAST_CALLS);
}

/* Whether a short run of instructions without a jump leads from `start` to `pc`, and saves lr no
 * more often than `saves`. */
static bool runs_on_to(struct ehabi_image *image, uint32_t start, uint32_t pc, int saves) {
    /* Its literals mark the end of a function whose last call never returns. */
    for (uint32_t at = start, end = UINT32_MAX;
         pc - at < ENTRY_CODE_BYTES && (at < end || at == pc);) {
        struct effect effect = effect_at(image, at);
        if (effect.kind == EFFECT_LITERAL && effect.address > at)
            end = MIN(end, effect.address);
        bool leaves = effect.kind == EFFECT_JUMP || effect.kind == EFFECT_INVALID ||
                      effect.to == PC || effect.registers & BIT(PC);
        if (at == pc || (leaves && effect.condition == ALWAYS) ||
            (is_push(&effect) && effect.registers & BIT(LR) && !saves--))
            return at == pc;
        at += effect.size;
    }
    return false;
}

bool ehabi_is_in(struct ehabi_image *image, uint32_t pc, uint32_t function) {
    return runs_on_to(image, function, pc, 1);
}

/* A program's entry, the code in clone that ends a thread, and where makecontext's functions return
 * to, which starts with `movs r0, r4`. */
static bool is_root(struct ehabi_image *image, uint32_t pc, bool interrupted) {
    struct effect first = effect_at(image, pc);
    struct cfi_row row;
    if (image->entry &&
        runs_on_to(image, image->entry, pc, 0)) /* a library's may be any function */
        return !interrupted || path_to_return(image, pc, true, &row) != PATH_CERTAIN;
    return !interrupted && (system_call_at(image, pc) == CALL_EXIT ||
                            (first.kind == EFFECT_ADD && first.to == 0 && first.from == 4 &&
                             !ehabi_follows_call(image, pc)));
}

static enum cfi_result at_call(struct ehabi_image *image, uint32_t pc, struct cfi_row *row) {
    if (!ehabi_follows_call(image, pc))
        return CFI_NO_CALL;
    enum cfi_result found = exidx_find(image, call_address(pc, false), row);
    if (found == CFI_MALFORMED || (found == CFI_FOUND && row->state.registers[LR].how != CFI_SAME))
        return found;
    bool never_returns = pc & 1 && is_data(image, ALIGN_UP(pc - 1, 4) + 1);
    enum certainty ahead = never_returns ? PATH_NONE : path_to_return(image, pc, false, row);
    return with_prologue(image, pc, ahead, false, row) > PATH_LIKELY ? CFI_FOUND : CFI_ABSENT;
}

/* The tables say nothing of prologues and epilogues, so they come after the code. */
static enum cfi_result anywhere(struct ehabi_image *image, uint32_t pc, struct cfi_row *row) {
    if (!(pc & 1) && effect_at(image, pc - 4).kind == EFFECT_LINK)
        pc -= 4;
    enum certainty found = path_to_return(image, pc, true, row);
    if (found != PATH_CERTAIN)
        found = with_prologue(image, pc, found, true, row);
    /* What is left is a loop with neither a frame nor an end, or a prologue that is yet to come. */
    if (!found && exidx_find(image, pc & ~1u, row) != CFI_FOUND)
        *row = (struct cfi_row){.state.cfa = {CFI_IN_REGISTER, SP}};
    return CFI_FOUND;
}

enum cfi_result ehabi_find(struct ehabi_image *image, uint32_t pc, bool interrupted,
                           struct cfi_row *row) {
    *row = (struct cfi_row){.state.cfa = {CFI_IN_REGISTER, SP}};
    if (interrupted && pc >= KERNEL_HELPERS)
        return CFI_FOUND;
    pc = with_mode(image, pc, interrupted);
    if (is_root(image, pc, interrupted)) {
        row->state.registers[LR].how = CFI_UNDEFINED;
        return CFI_FOUND;
    }
    return interrupted ? anywhere(image, pc, row) : at_call(image, pc, row);
}

uint32_t ehabi_find_prologue(struct ehabi_image *image, uint32_t pc, bool interrupted,
                             struct cfi_row *row) {
    struct cfi_state expected = row->state;
    pc = with_mode(image, pc, interrupted);
    struct prologues search = {pc, pc, MAX_PROLOGUES, true, &expected};
    return next_prologue(image, &search, row) ? search.push & ~1u : 0;
}
