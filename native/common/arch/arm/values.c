#include "values.h"

static const struct value unknown;

static struct value make(enum value_kind kind, unsigned base, uint32_t offset) {
    struct value value = {kind, base, sign_extend(offset, 26)};
    return value.offset == (int32_t)offset ? value : unknown;
}

static struct value plus(struct value value, uint32_t amount) {
    if (value.kind == VALUE_SUM || value.kind == VALUE_CONSTANT)
        return make(value.kind, value.base, value.offset + amount);
    return amount ? unknown : value;
}

void values_init(struct values *values) {
    for (unsigned reg = 0; reg <= PC; reg++) {
        values->of[reg] = reg == PC ? unknown : make(VALUE_SUM, reg, 0);
        values->saved_at[reg] = unknown;
    }
}

void values_forget(struct values *values, unsigned registers) {
    for (; registers; registers &= registers - 1)
        values->of[__builtin_ctz(registers)] = unknown;
}

static struct value load(const struct values *values, struct value address) {
    if (address.kind != VALUE_SUM)
        return unknown;
    for (unsigned reg = 4; reg < PC; reg++)
        if (value_equal(values->saved_at[reg], address))
            return make(VALUE_SUM, reg, 0);
    return make(VALUE_LOADED, address.base, address.offset);
}

static void store(struct values *values, struct value address, struct value value) {
    if (address.kind == VALUE_SUM && address.base == SP && value_is_original(value) &&
        value.base >= 4 && values->saved_at[value.base].kind == VALUE_UNKNOWN)
        values->saved_at[value.base] = address;
}

static void transfer(struct values *values, const struct effect *effect) {
    struct value base = values->of[effect->from];
    int32_t offset = effect->amount + (effect->descends ? 4 : 0);
    for (unsigned left = effect->registers; left; left &= left - 1) {
        struct value *value = &values->of[__builtin_ctz(left)];
        if (effect->kind == EFFECT_LOAD)
            *value = load(values, plus(base, offset));
        else
            store(values, plus(base, offset), *value);
        offset += effect->descends ? -4 : 4;
    }
    if (effect->advance)
        values->of[effect->from] = plus(base, effect->advance);
}

void values_apply(struct values *values, const struct effect *effect, struct ehabi_image *image) {
    struct value *to = &values->of[effect->to], from = values->of[effect->from];
    struct value other = values->of[effect->other];
    uint32_t word;
    switch (effect->kind) {
    case EFFECT_ADD:
        *to = plus(from, effect->amount);
        break;
    case EFFECT_ADD_REGISTER:
        if (other.kind == VALUE_CONSTANT)
            *to = plus(from, effect->amount * other.offset);
        else
            *to = from.kind == VALUE_CONSTANT && effect->amount > 0 ? plus(other, from.offset)
                                                                    : unknown;
        break;
    case EFFECT_SHIFT:
        *to = from.kind == VALUE_CONSTANT
                  ? make(VALUE_CONSTANT, 0, (uint32_t)from.offset << effect->amount)
                  : unknown;
        break;
    case EFFECT_CONSTANT:
        *to = make(VALUE_CONSTANT, 0, effect->amount);
        break;
    case EFFECT_LOAD:
    case EFFECT_STORE:
        transfer(values, effect);
        break;
    default:
        values_forget(values, effect->registers);
        /* The size of a large frame may be one. */
        if (effect->kind == EFFECT_LITERAL && effect->registers && effect->amount == 4 &&
            image_word(image, effect->address, &word))
            values->of[__builtin_ctz(effect->registers)] = make(VALUE_CONSTANT, 0, word);
    }
}

bool values_row_at_start(const struct values *values, struct value target, struct cfi_row *row) {
    struct value sp = values->of[SP];
    /* An APCS frame ends with fp, sp, lr and pc. */
    int32_t cfa = sp.offset + (sp.kind == VALUE_LOADED ? 12 : 0);
    if (sp.kind < VALUE_SUM || (sp.base == SP && cfa < 0))
        return false;
    if (values->saved_at[LR].kind != VALUE_UNKNOWN && !value_is_original(target))
        return false;
    *row = (struct cfi_row){.state = {.cfa = {CFI_IN_REGISTER, sp.base}, .cfa_offset = cfa}};
    for (unsigned reg = 4; reg <= LR; reg++) {
        struct value value = reg == LR ? target : values->of[reg];
        if (reg == IP || (reg == SP && sp.kind == VALUE_SUM))
            continue;
        if (value.kind == VALUE_LOADED && value.base == sp.base && value.offset < cfa &&
            (sp.base != SP || value.offset >= 0))
            row->state.registers[reg] = (struct cfi_rule){CFI_AT_OFFSET, value.offset - cfa};
        else if (value_is_original(value) && value.base != reg)
            row->state.registers[reg] = (struct cfi_rule){CFI_IN_REGISTER, value.base};
        else if (!value_is_original(value))
            return false; /* no function returns so: the path has strayed */
    }
    return true;
}

bool values_row_at_end(const struct values *values, unsigned base, struct cfi_row *row) {
    struct value from = values->of[base], lr = values->of[LR];
    if (from.kind != VALUE_SUM || from.base != SP || from.offset > 0)
        return false;
    struct cfi_row found = {.state = {.cfa = {CFI_IN_REGISTER, base}, .cfa_offset = -from.offset}};
    for (unsigned reg = 4; reg <= LR; reg++) {
        struct value slot = values->saved_at[reg];
        bool is_popped = base == SP && slot.offset < from.offset;
        if (reg != IP && reg != SP && slot.kind == VALUE_SUM && slot.offset < 0 && !is_popped)
            found.state.registers[reg] = (struct cfi_rule){CFI_AT_OFFSET, slot.offset};
    }
    if (found.state.registers[LR].how == CFI_SAME && (!value_is_original(lr) || lr.base != LR))
        return false;
    *row = found;
    return true;
}
