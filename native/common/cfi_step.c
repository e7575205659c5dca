/* Applies a row to a full set of registers. Expressions are those of DWARF 5, section 2.5, without
 * branches, which no compiler puts in unwind tables. */
#include "cfi.h"

struct values {
    uintptr_t item[16];
    unsigned count;
    bool failed;
};

static void push(struct values *values, uintptr_t value) {
    if (values->count == COUNT_OF(values->item))
        values->failed = true;
    else
        values->item[values->count++] = value;
}

static uintptr_t pop(struct values *values) {
    values->failed |= values->count == 0;
    return values->failed ? 0 : values->item[--values->count];
}

static void apply_operator(struct values *values, uint8_t opcode) {
    uintptr_t right = pop(values), left = pop(values);
    intptr_t signed_left = left, signed_right = right;
    unsigned shift = right % (8 * sizeof left);
    /* clang-format off */
    switch (opcode) {
    case 0x16: push(values, right); push(values, left); break;
    case 0x1a: push(values, left & right); break;
    case 0x1c: push(values, left - right); break;
    case 0x1e: push(values, left * right); break;
    case 0x21: push(values, left | right); break;
    case 0x22: push(values, left + right); break;
    case 0x24: push(values, left << shift); break;
    case 0x25: push(values, left >> shift); break;
    case 0x26: push(values, signed_left >> shift); break;
    case 0x27: push(values, left ^ right); break;
    case 0x29: push(values, left == right); break;
    case 0x2a: push(values, signed_left >= signed_right); break;
    case 0x2b: push(values, signed_left > signed_right); break;
    case 0x2c: push(values, signed_left <= signed_right); break;
    case 0x2d: push(values, signed_left < signed_right); break;
    case 0x2e: push(values, left != right); break;
    default: values->failed = true;
    }
    /* clang-format on */
}

static bool evaluate(struct cursor in, const struct registers *registers,
                     struct word_reader *memory, const uintptr_t *cfa, uintptr_t *result) {
    struct values values = {.count = 0};
    if (cfa)
        push(&values, *cfa);
    while (cursor_left(&in) && !values.failed) {
        uint8_t opcode = cursor_unsigned(&in, 1);
        uintptr_t top = 0;
        if (opcode >= 0x30 && opcode <= 0x4f) { /* lit0 to lit31 */
            push(&values, opcode - 0x30);
        } else if (opcode >= 0x70 && opcode < 0x70 + REGISTER_COUNT) { /* breg0 and on */
            push(&values, registers->value[opcode - 0x70] + cursor_sleb(&in));
        } else if (opcode >= 0x08 && opcode <= 0x0f) { /* const1u to const8s */
            size_t size = 1u << (opcode - 0x08) / 2;
            push(&values,
                 opcode & 1 ? (uint64_t)cursor_signed(&in, size) : cursor_unsigned(&in, size));
        } else if (opcode == 0x10 || opcode == 0x11) { /* constu, consts */
            push(&values, cursor_leb128(&in, opcode == 0x11));
        } else if (opcode == 0x06) { /* deref */
            top = pop(&values);
            values.failed |= !memory->read(memory, top, &top);
            push(&values, top);
        } else if (opcode == 0x12) { /* dup */
            top = pop(&values);
            push(&values, top);
            push(&values, top);
        } else if (opcode == 0x13) { /* drop */
            pop(&values);
        } else if (opcode == 0x23) { /* plus_uconst */
            push(&values, pop(&values) + cursor_uleb(&in));
        } else if (opcode != 0x96) { /* nop */
            apply_operator(&values, opcode);
        }
    }
    *result = pop(&values);
    return !values.failed && !in.failed;
}

static bool recover(const struct cfi_row *row, struct cfi_rule rule, const uintptr_t *cfa,
                    const struct registers *registers, struct word_reader *memory,
                    uintptr_t *value) {
    switch (rule.how) {
    case CFI_SAME:
        return true;
    case CFI_UNDEFINED:
        *value = 0;
        return true;
    case CFI_AT_OFFSET:
        return memory->read(memory, *cfa + rule.value, value);
    case CFI_IS_OFFSET:
        *value = *cfa + rule.value;
        return true;
    case CFI_IN_REGISTER:
        if ((uint32_t)rule.value >= REGISTER_COUNT)
            return false;
        *value = registers->value[rule.value];
        return true;
    default:
        return evaluate(cfi_expression(row, rule), registers, memory, cfa, value) &&
               (rule.how == CFI_IS_EXPRESSION || memory->read(memory, *value, value));
    }
}

bool cfi_step(const struct cfi_row *row, struct registers *registers, struct word_reader *memory) {
    const struct cfi_state *state = &row->state;
    uintptr_t cfa = 0;
    if (state->cfa.how == CFI_SAME || !recover(row, state->cfa, NULL, registers, memory, &cfa))
        return false;
    if (state->cfa.how == CFI_IN_REGISTER)
        cfa += state->cfa_offset;

    struct registers caller = *registers;
    caller.value[REGISTER_SP] = cfa;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (!recover(row, state->registers[i], &cfa, registers, memory, &caller.value[i]))
            return false;
    caller.pc = caller.value[REGISTER_RA];
    caller.interrupted = row->signal_frame;
    *registers = caller;
    return true;
}
