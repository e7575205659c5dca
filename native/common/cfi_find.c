/* Finds the entry for an address and runs its program. The formats are those of the Linux Standard
 * Base ("Exception Frames") and DWARF 5, section 6.4. */
#include "cfi.h"

#define ENCODING_OMIT 0xff
#define ENCODING_PC_RELATIVE 0x10
#define ENCODING_SORTED_TABLE 0x3b /* signed 4 bytes, from the header */
#define SAVED_STATES 4

struct cie {
    uint64_t code_unit;
    int64_t data_unit;
    uint8_t address_encoding;
    bool has_augmentation;
    bool signal_frame;
    struct cursor program;
};

static struct cursor cursor_at(const struct cfi_tables *tables, const uint8_t *at) {
    return (struct cursor){at, tables->end, at < tables->begin || at >= tables->end};
}

static uintptr_t read_encoded(struct cursor *in, uint8_t encoding) {
    static const uint8_t sizes[8] = {sizeof(uintptr_t), 0, 2, 4, 8};
    uintptr_t origin = (encoding & 0x70) == ENCODING_PC_RELATIVE ? (uintptr_t)in->at : 0;
    bool is_signed = encoding & 8;
    size_t size = sizes[encoding & 7];
    if ((encoding & 7) == 1)
        return origin + cursor_leb128(in, is_signed);
    if (!size) {
        in->failed = true;
        return 0;
    }
    return origin + (is_signed ? (uint64_t)cursor_signed(in, size) : cursor_unsigned(in, size));
}

/* The body of the CIE or FDE at `at`. */
static struct cursor open_entry(const struct cfi_tables *tables, const uint8_t *at) {
    struct cursor in = cursor_at(tables, at);
    uint64_t size = cursor_unsigned(&in, 4);
    if (size == UINT32_MAX)
        size = cursor_unsigned(&in, 8);
    const uint8_t *body = cursor_take(&in, size);
    return (struct cursor){body, in.at, in.failed};
}

/* An encoding that says "an address" has the size of the file's. */
static uint8_t sized(const struct cfi_tables *tables, uint8_t encoding) {
    return tables->narrow_ra && !(encoding & 7) ? encoding | 3 : encoding;
}

static bool read_cie(const struct cfi_tables *tables, const uint8_t *at, struct cie *cie) {
    struct cursor in = open_entry(tables, at);
    if (cursor_unsigned(&in, 4) != 0)
        return false;
    uint64_t version = cursor_unsigned(&in, 1);
    const char *augmentation = cursor_string(&in);
    if (version == 4)
        cursor_take(&in, 2);
    *cie = (struct cie){.has_augmentation = *augmentation == 'z'};
    cie->code_unit = cursor_uleb(&in);
    cie->data_unit = cursor_sleb(&in);
    uint64_t return_column = version == 1 ? cursor_unsigned(&in, 1) : cursor_uleb(&in);
    if (cie->has_augmentation) {
        const uint8_t *bytes = cursor_take(&in, cursor_uleb(&in));
        struct cursor data = {bytes, in.at, in.failed};
        while (*++augmentation) {
            if (*augmentation == 'R')
                cie->address_encoding = cursor_unsigned(&data, 1);
            else if (*augmentation == 'L')
                cursor_take(&data, 1);
            else if (*augmentation == 'P')
                read_encoded(&data, sized(tables, cursor_unsigned(&data, 1)));
            else if (*augmentation == 'S')
                cie->signal_frame = true;
        }
    }
    cie->program = in;
    cie->address_encoding = sized(tables, cie->address_encoding);
    return !in.failed && !*augmentation &&
           return_column == (tables->narrow_ra ? tables->narrow_ra : REGISTER_RA);
}

/* Opens the FDE at `at`, and leaves `in` after the addresses that it covers. */
static enum cfi_result open_fde(const struct cfi_tables *tables, const uint8_t *at, uintptr_t pc,
                                struct cursor *in, struct cie *cie, uintptr_t *function,
                                uintptr_t *size) {
    *in = open_entry(tables, at);
    uintptr_t here = (uintptr_t)in->at, back = cursor_unsigned(in, 4);
    if (!back || !read_cie(tables, (const uint8_t *)(here - back), cie))
        return CFI_MALFORMED;
    *function = read_encoded(in, cie->address_encoding);
    *size = read_encoded(in, cie->address_encoding & 0x0f);
    if (pc - *function >= *size)
        return in->failed ? CFI_MALFORMED : CFI_ABSENT;
    return CFI_FOUND;
}

const uint8_t *cfi_next_entry(const struct cfi_tables *tables, const uint8_t **at,
                              uintptr_t *function) {
    for (;;) {
        const uint8_t *entry = *at;
        struct cursor body = open_entry(tables, entry), in;
        struct cie cie;
        if (!cursor_left(&body))
            return NULL;
        *at = body.end;
        if (open_fde(tables, entry, 0, &in, &cie, function, &(uintptr_t){0}) != CFI_MALFORMED)
            return entry;
    }
}

/* A linker leaves the whole sorted table out if it cannot parse one entry. */
static const uint8_t *search_entries(const struct cfi_tables *tables, const uint8_t *at,
                                     uintptr_t pc) {
    for (;;) {
        struct cursor body = open_entry(tables, at), in;
        struct cie cie;
        uintptr_t function;
        if (!cursor_left(&body))
            return NULL;
        if (open_fde(tables, at, pc, &in, &cie, &function, &(uintptr_t){0}) == CFI_FOUND)
            return at;
        at = body.end;
    }
}

static const uint8_t *search_header(const struct cfi_tables *tables, uintptr_t pc) {
    struct cursor in = cursor_at(tables, tables->header);
    const uint8_t *head = cursor_take(&in, 4);
    if (!head || head[0] != 1)
        return NULL;
    const uint8_t *entries = (const uint8_t *)read_encoded(&in, head[1]);
    if (head[2] == ENCODING_OMIT || head[3] != ENCODING_SORTED_TABLE)
        return search_entries(tables, entries, pc);
    uint32_t count = read_encoded(&in, head[2]);
    typedef int32_t pair[2] __attribute__((aligned(1)));
    const pair *table = (const pair *)cursor_take(&in, 8ull * count);
    if (!table || !count)
        return NULL;
    intptr_t wanted = pc - (uintptr_t)tables->header;
    while (count > 1) {
        uint32_t half = count / 2;
        table += table[half][0] <= wanted ? half : 0;
        count -= half;
    }
    return tables->header + (*table)[1];
}

struct machine {
    const struct cie *cie;
    struct cfi_row *row;
    uintptr_t location;
    struct cfi_state initial;
    struct cfi_state saved[SAVED_STATES];
    unsigned saved_count;
};

static void set_rule(struct machine *machine, uint64_t column, enum cfi_how how, int64_t value) {
    if (column < REGISTER_COUNT) /* vector registers play no part in finding callers */
        machine->row->state.registers[column] = (struct cfi_rule){how, (int32_t)value};
}

static void restore_rule(struct machine *machine, uint64_t column) {
    if (column < REGISTER_COUNT)
        machine->row->state.registers[column] = machine->initial.registers[column];
}

static int32_t skip_expression(const struct machine *machine, struct cursor *in) {
    int32_t offset = in->at - machine->row->base;
    cursor_take(in, cursor_uleb(in));
    return offset;
}

/* The instructions that begin with a register number. */
static void run_register_instruction(struct machine *machine, struct cursor *in, uint8_t opcode) {
    int64_t unit = machine->cie->data_unit;
    uint64_t column = cursor_uleb(in);
    struct cfi_state *state = &machine->row->state;
    switch (opcode) {
    case 0x05: /* offset_extended */
    case 0x11: /* offset_extended_sf */
        set_rule(machine, column, CFI_AT_OFFSET, cursor_leb128(in, opcode == 0x11) * unit);
        break;
    case 0x2f: /* GNU_negative_offset_extended */
        set_rule(machine, column, CFI_AT_OFFSET, -(cursor_uleb(in) * unit));
        break;
    case 0x14: /* val_offset */
    case 0x15: /* val_offset_sf */
        set_rule(machine, column, CFI_IS_OFFSET, cursor_leb128(in, opcode == 0x15) * unit);
        break;
    case 0x06: /* restore_extended */
        restore_rule(machine, column);
        break;
    case 0x07: /* undefined */
    case 0x08: /* same_value */
        set_rule(machine, column, opcode == 0x07 ? CFI_UNDEFINED : CFI_SAME, 0);
        break;
    case 0x09: /* register */
        set_rule(machine, column, CFI_IN_REGISTER, cursor_uleb(in));
        break;
    case 0x10: /* expression */
    case 0x16: /* val_expression */
        set_rule(machine, column, opcode == 0x10 ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION,
                 skip_expression(machine, in));
        break;
    case 0x0c: /* def_cfa */
    case 0x12: /* def_cfa_sf */
        state->cfa_offset = opcode == 0x0c ? cursor_uleb(in) : cursor_leb128(in, true) * unit;
        __attribute__((fallthrough));
    case 0x0d: /* def_cfa_register */
        state->cfa = (struct cfi_rule){CFI_IN_REGISTER, (int32_t)column};
        break;
    default:
        in->failed = true;
    }
}

static void run_instruction(struct machine *machine, struct cursor *in) {
    const struct cie *cie = machine->cie;
    struct cfi_state *state = &machine->row->state;
    uint8_t opcode = cursor_unsigned(in, 1), operand = opcode & 0x3f;
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case 0x40: /* advance_loc */
        machine->location += operand * cie->code_unit;
        break;
    case 0x80: /* offset */
        set_rule(machine, operand, CFI_AT_OFFSET, cursor_uleb(in) * cie->data_unit);
        break;
    case 0xc0: /* restore */
        restore_rule(machine, operand);
        break;
    case 0x00: /* nop */
    case 0x2c: /* AArch64 negate_ra_state_with_pc and negate_ra_state: walks strip every address */
    case 0x2d:
        break;
    case 0x01: /* set_loc */
        machine->location = read_encoded(in, cie->address_encoding);
        break;
    case 0x02: /* advance_loc1, 2 and 4 */
    case 0x03:
    case 0x04:
        machine->location += cursor_unsigned(in, 1u << (opcode - 2)) * cie->code_unit;
        break;
    case 0x0a: /* remember_state */
        if (machine->saved_count == SAVED_STATES)
            in->failed = true;
        else
            machine->saved[machine->saved_count++] = *state;
        break;
    case 0x0b: /* restore_state */
        if (machine->saved_count == 0)
            in->failed = true;
        else
            *state = machine->saved[--machine->saved_count];
        break;
    case 0x0e: /* def_cfa_offset */
        state->cfa_offset = cursor_uleb(in);
        break;
    case 0x13: /* def_cfa_offset_sf */
        state->cfa_offset = cursor_leb128(in, true) * cie->data_unit;
        break;
    case 0x0f: /* def_cfa_expression */
        state->cfa = (struct cfi_rule){CFI_IS_EXPRESSION, skip_expression(machine, in)};
        break;
    case 0x2e: /* GNU_args_size */
        cursor_uleb(in);
        break;
    default:
        run_register_instruction(machine, in, opcode);
    }
}

static bool run(struct machine *machine, struct cursor in, uintptr_t pc) {
    while (cursor_left(&in) && machine->location <= pc)
        run_instruction(machine, &in);
    return !in.failed;
}

enum cfi_result cfi_find(const struct cfi_tables *tables, uintptr_t pc, struct cfi_row *row) {
    const uint8_t *entry = tables->header    ? search_header(tables, pc)
                           : tables->entries ? search_entries(tables, tables->entries, pc)
                                             : NULL;
    if (!entry)
        return CFI_ABSENT;
    struct cursor in;
    struct cie cie;
    uintptr_t function, size;
    enum cfi_result found = open_fde(tables, entry, pc, &in, &cie, &function, &size);
    if (found != CFI_FOUND)
        return found;
    if (cie.has_augmentation)
        cursor_take(&in, cursor_uleb(&in));

    *row = (struct cfi_row){.base = entry, .end = tables->end, .function = function, .size = size};
    row->signal_frame = cie.signal_frame;
    struct machine machine; /* not cleared as a whole: `saved` is large and rarely used */
    machine.cie = &cie;
    machine.row = row;
    machine.location = function;
    machine.initial = row->state;
    machine.saved_count = 0;
    if (!run(&machine, cie.program, pc))
        return CFI_MALFORMED;
    machine.initial = row->state;
    return run(&machine, in, pc) ? CFI_FOUND : CFI_MALFORMED;
}

struct cursor cfi_expression(const struct cfi_row *row, struct cfi_rule rule) {
    struct cursor in = {row->base + rule.value, row->end, false};
    const uint8_t *bytes = cursor_take(&in, cursor_uleb(&in));
    return (struct cursor){bytes, in.at, in.failed};
}
