#include "exidx.h"

#define CANNOT_UNWIND 1
#define FINISH 0xb0

/* An entry's instructions: the bytes of each word, from the highest down. */
struct program {
    struct ehabi_image *image;
    uint32_t word, next;
    unsigned bytes_left; /* in all */
    bool failed;
};

struct machine {
    struct cfi_state *state; /* its offsets count from the base register, until the end */
    bool popped, refused;
};

static uint32_t relative(uint32_t place, uint32_t word) {
    return place + sign_extend(word, 31);
}

/* Returns where the second word of the entry for `address` is, or 0. */
static uint32_t search(struct ehabi_image *image, uint32_t address) {
    uint32_t low = 0, high = image->index_size / 8, word;
    while (low < high) {
        uint32_t middle = (low + high) / 2, place = image->index + 8 * middle;
        if (!image_word(image, place, &word))
            return 0;
        if ((relative(place, word) & ~1u) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? image->index + 8 * low - 4 : 0;
}

static void load_word(struct program *program) {
    program->failed |= !image_word(program->image, program->next, &program->word);
    program->next += 4;
}

static uint8_t next_byte(struct program *program) {
    if (!program->bytes_left) {
        program->failed = true;
        return 0;
    }
    if (program->bytes_left % 4 == 0)
        load_word(program);
    return program->word >> 8 * (--program->bytes_left % 4);
}

/* `program->word` is the entry's first. */
static void read_header(struct program *program) {
    unsigned model = program->word >> 24;
    if (model == 0x80) {
        program->bytes_left = 3;
    } else if (model == 0x81 || model == 0x82) {
        program->bytes_left = 2 + 4 * field(program->word, 16, 8);
    } else if (model < 0x80) { /* a personality routine; those of GCC and LLVM go on like this */
        load_word(program);
        program->bytes_left = 3 + 4 * (program->word >> 24);
    } else {
        program->failed = true;
    }
}

static void pop(struct machine *machine, unsigned registers) {
    struct cfi_state *state = machine->state;
    for (unsigned reg = 0; reg <= PC; reg++) {
        if (registers & BIT(reg)) {
            state->registers[MIN(reg, LR)] = (struct cfi_rule){CFI_AT_OFFSET, state->cfa_offset};
            state->cfa_offset += 4;
        }
    }
    machine->popped = true;
}

/* The instructions from 0xb1 up, which are mostly about other registers than the core's. Returns
 * how many bytes they take off the stack. */
static uint32_t run_extension(struct machine *machine, struct program *program, uint8_t opcode) {
    uint32_t operand = 0;
    switch (opcode) {
    case 0xb1: /* r0 to r3, by a mask */
    case 0xc7: /* the same for iWMMXt's control registers */
        operand = next_byte(program);
        program->failed |= !operand || operand > 15;
        if (opcode == 0xc7)
            return 4 * __builtin_popcount(operand);
        pop(machine, operand);
        return 0;
    case 0xb2:
        for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 32; shift += 7)
            operand |= ((byte = next_byte(program)) & 0x7f) << shift;
        return 0x204 + 4 * operand;
    case 0xb3: /* a range of doubles; FSTMFDX adds a word */
    case 0xc6:
    case 0xc8:
    case 0xc9:
        return 8 * (next_byte(program) % 16 + 1) + 4 * (opcode == 0xb3);
    default: /* doubles from d8 or wR10 on */
        operand = opcode & 0xf8;
        program->failed |= operand != 0xb8 && operand != 0xc0 && operand != 0xd0;
        return 8 * (opcode % 8 + 1) + 4 * (operand == 0xb8);
    }
}

static void run_instruction(struct machine *machine, struct program *program, uint8_t opcode) {
    struct cfi_state *state = machine->state;
    uint32_t advance = 0;
    if (opcode < 0x80) {
        advance = (opcode & 0x40 ? -4 : 4) * (opcode % 64 + 1);
    } else if (opcode < 0x90) {
        unsigned registers = (opcode % 16 << 8 | next_byte(program)) << 4;
        machine->refused |= !registers;
        pop(machine, registers);
    } else if (opcode < 0xa0) { /* a row has one base, so the code must tell of a second */
        program->failed |= opcode % 16 == SP || opcode % 16 == PC;
        machine->refused |= machine->popped;
        state->cfa.value = opcode % 16;
        state->cfa_offset = 0;
    } else if (opcode < FINISH) {
        pop(machine, (BIT(opcode % 8 + 1) - 1) << 4 | (opcode & 8 ? BIT(LR) : 0));
    } else {
        advance = run_extension(machine, program, opcode);
    }
    state->cfa_offset += advance;
}

enum cfi_result exidx_find(struct ehabi_image *image, uint32_t address, struct cfi_row *row) {
    struct program program = {.image = image, .next = search(image, address)};
    if (!program.next)
        return CFI_ABSENT;
    load_word(&program);
    if (program.word == CANNOT_UNWIND)
        return CFI_ABSENT;
    if (!(program.word & BIT(31))) {
        program.next = relative(program.next - 4, program.word);
        load_word(&program);
    }
    read_header(&program);

    *row = (struct cfi_row){.state.cfa = {CFI_IN_REGISTER, SP}};
    struct machine machine = {.state = &row->state};
    for (uint8_t opcode;
         program.bytes_left && !program.failed && (opcode = next_byte(&program)) != FINISH;)
        run_instruction(&machine, &program, opcode);
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        if (row->state.registers[reg].how == CFI_AT_OFFSET)
            row->state.registers[reg].value -= (uint32_t)row->state.cfa_offset;
    return program.failed ? CFI_MALFORMED : machine.refused ? CFI_ABSENT : CFI_FOUND;
}
