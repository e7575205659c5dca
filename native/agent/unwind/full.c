#include "full.h"

#include "base/deep.h"
#include "base/sys.h"
#include "frames.h"

static bool read_word(struct word_reader *memory, uintptr_t address, uintptr_t *word) {
    typedef uintptr_t loose_word __attribute__((aligned(1)));
    struct unwinder *unwinder = (struct unwinder *)memory;
    if (!unwinder->good_page || address - unwinder->good_page > page_size - sizeof *word) {
        if (!sys_readable(address & ~(8 - sizeof *word))) /* which asks about eight bytes */
            return false;
        unwinder->good_page = ALIGN_DOWN(address, page_size);
    }
    *word = *(const loose_word *)address;
    return true;
}

void unwinder_init(struct unwinder *unwinder) {
    *unwinder = (struct unwinder){.memory = {read_word}};
}

static void assume_frame_pointer(const struct rule *rule, struct cfi_row *row) {
    *row = (struct cfi_row){.state = {{CFI_IN_REGISTER, REGISTER_FP}, rule->cfa_offset, {{0}}}};
    row->state.registers[REGISTER_RA] = (struct cfi_rule){CFI_AT_OFFSET, rule->ra_offset};
    row->state.registers[REGISTER_FP] = (struct cfi_rule){CFI_AT_OFFSET, rule->fp_offset};
}

/* An epilogue's tables often go on naming the slots that it has popped, and a signal's frame may
 * have been put over those. */
static void forget_popped(struct cfi_state *state) {
    if (state->cfa.how != CFI_IN_REGISTER || state->cfa.value != REGISTER_SP)
        return;
    for (struct cfi_rule *each = state->registers; each < state->registers + REGISTER_COUNT; each++)
        if (each->how == CFI_AT_OFFSET && state->cfa_offset + each->value < -ARCH_RED_ZONE)
            each->how = CFI_SAME;
}

bool unwinder_step(struct unwinder *unwinder, struct rule *rule) {
    struct registers *registers = &unwinder->registers;
    uintptr_t sp = registers->value[REGISTER_SP];
    registers->pc = arch_code_address(registers->pc);
    unwinder->function = 0;
    unwinder->end = STACK_ROOT;
    *rule = (struct rule){.kind = RULE_ROOT};

    struct cfi_row row;
    enum cfi_result found = CFI_ABSENT;
    if (registers->pc)
        found = rule_compile(registers->pc, registers->interrupted, rule, &row);
    unwinder->bare_root = rule->kind == RULE_ROOT && found != CFI_FOUND;
    if (rule->kind == RULE_ROOT)
        return false;
    if (rule->kind == RULE_COMPLEX && arch_step_signal_frame(registers, &unwinder->memory))
        return true;

    unwinder->end = rule_lacks_tables(rule->kind) ? STACK_NO_UNWIND_INFO : STACK_BAD_FRAME;
    if (rule->kind == RULE_FP_GUESSED)
        assume_frame_pointer(rule, &row);
    else if (found != CFI_FOUND)
        return false;
    unwinder->function = row.function;
    if (rule->kind == RULE_TO_GOROUTINE)
        return unwinder->follows_go &&
               cgo_switch_back(rule->cgo, &unwinder->memory, &registers->value[REGISTER_SP]) &&
               cfi_step(&row, registers, &unwinder->memory);
    /* Only a signal frame or the agent's may lead to another stack, and only a leaf may have no
     * frame at all. */
    bool leaf = registers->interrupted;
    if (leaf)
        forget_popped(&row.state);
    return cfi_step(&row, registers, &unwinder->memory) &&
           (registers->interrupted || registers->value[REGISTER_SP] + leaf > sp ||
            deep_stack_has(sp));
}

bool unwinder_has_left(const struct unwinder *unwinder, const void *function) {
    return frames_is_in(unwinder->function, (uintptr_t)function);
}
