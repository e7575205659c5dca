/* Every path through a function takes its frame down alike, so any one will do. Paths are drawn at
 * random, which needs no memory, until one reaches a return.
 *
 * After a call that never returns, a path runs on into the next function. That one returns from
 * the very slot at which the call was made, which gives it away: a function that calls has a frame.
 */
#include "reading.h"

#include "instruction.h"

#define WORD ((int32_t)sizeof(long))
#define PATHS 48
#define STEPS_PER_PATH 1000
/* On i386, a path through a call that never returns may also run on within the function, with the
 * call's arguments still pushed. Its frame comes out too small, so the largest of several wins. */
#define RETURNS_TO_COMPARE (WORD == 4 ? 6 : 1)
#define NOWHERE INT32_MIN

/* An address on the stack, from sp or fp as they were at the start of the path. */
struct slot {
    int32_t base; /* a register, or NOWHERE if the address is not known */
    int32_t offset;
};

struct path {
    const uint8_t *at;
    struct slot sp, fp;
    struct slot highest_call;
    struct followed {
        struct slot source; /* where its value was popped from */
        struct slot copy;   /* where it has been pushed to, while that is on the stack */
        struct slot source_of_copy;
    } registers[REGISTER_COUNT];
};

static const struct slot nowhere = {NOWHERE, 0};

static bool is_same(struct slot left, struct slot right) {
    return left.base != NOWHERE && left.base == right.base && left.offset == right.offset;
}

static unsigned dwarf_number(unsigned encoded) {
    static const uint8_t long_mode[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return WORD == 8 && encoded < 8 ? long_mode[encoded] : encoded;
}

static void move_sp(struct path *path, struct slot to) {
    path->sp = to;
    for (struct followed *each = path->registers; each < path->registers + REGISTER_COUNT; each++)
        if (each->copy.base == to.base && each->copy.offset < to.offset)
            each->copy = nowhere;
}

static void add_to_sp(struct path *path, int32_t bytes) {
    move_sp(path, (struct slot){path->sp.base, (uint32_t)path->sp.offset + bytes});
}

static void push(struct path *path, unsigned number) {
    struct followed *pushed = &path->registers[number];
    add_to_sp(path, -WORD);
    if (pushed->copy.base == NOWHERE)
        *pushed = (struct followed){pushed->source, path->sp, pushed->source};
}

static void pop(struct path *path, unsigned number) {
    struct followed *popped = &path->registers[number];
    popped->source = is_same(popped->copy, path->sp) ? popped->source_of_copy : path->sp;
    if (number == REGISTER_FP)
        path->fp = popped->source.base == NOWHERE ? (struct slot){REGISTER_FP, 0} : nowhere;
    add_to_sp(path, WORD);
}

static int32_t signed_at(const uint8_t *at, const uint8_t *end) {
    struct cursor in = {at, end, false};
    return end - at == 1 ? (int8_t)*at : (int32_t)cursor_unsigned(&in, MIN(end - at, 4));
}

/* `lea offset(%sp or %fp), ...` */
static struct slot effective_address(const struct path *path, const uint8_t *operand,
                                     const uint8_t *end, unsigned rex) {
    bool from_sp = *operand % 8 == 4 && operand[1] == 0x24;
    if (rex & 3 || !(from_sp || (*operand % 8 == 5 && *operand >= 0x40)))
        return nowhere;
    struct slot base = from_sp ? path->sp : path->fp;
    return (struct slot){base.base, (uint32_t)base.offset + signed_at(operand + 1 + from_sp, end)};
}

/* Of the instructions with a ModRM byte, those that compilers use on sp and fp. */
static void follow_operands(struct path *path, const uint8_t *opcode, const uint8_t *end,
                            unsigned rex) {
    enum { SP = 4, FP = 5 };
    unsigned variant = opcode[1] / 8 % 8, named = variant + (rex & 4) * 2;
    unsigned other = opcode[1] >= 0xc0 ? opcode[1] % 8 + (rex & 1) * 8 : UINT8_MAX;
    unsigned to = *opcode == 0x89 ? other : named, from = *opcode == 0x89 ? named : other;
    if (*opcode == 0xff && variant == 6) {
        add_to_sp(path, -WORD);
    } else if (*opcode == 0x8f) {
        add_to_sp(path, WORD);
    } else if ((*opcode == 0x81 || *opcode == 0x83) && other == SP && variant % 5 == 0) {
        add_to_sp(path, signed_at(opcode + 2, end) * (variant ? -1u : 1u));
    } else if (*opcode == 0x8d && named == SP) {
        move_sp(path, effective_address(path, opcode + 1, end, rex));
    } else if ((*opcode == 0x89 || *opcode == 0x8b) && to == SP) {
        move_sp(path, from == FP ? path->fp : nowhere);
    } else if ((*opcode == 0x89 || *opcode == 0x8b) && to == FP) {
        path->fp = from == SP ? path->sp : nowhere;
    } else if (other == SP && (*opcode == 0x01 || *opcode == 0x29 || *opcode == 0x21 ||
                               ((*opcode == 0x81 || *opcode == 0x83) && variant != 7))) {
        move_sp(path, nowhere);
    }
}

static void follow_stack(struct path *path, const struct instruction *instruction) {
    const uint8_t *opcode = path->at + instruction->opcode_at;
    unsigned before = instruction->opcode_at ? opcode[-1] : 0;
    unsigned rex = WORD == 8 && before / 16 == 4 ? before : 0;
    if (instruction->is_escaped)
        return;
    if (instruction->operand_at) {
        follow_operands(path, opcode, path->at + instruction->size, rex);
    } else if (*opcode / 16 == 5) {
        (*opcode < 0x58 ? push : pop)(path, dwarf_number(*opcode % 8 + (rex & 1) * 8));
    } else if (*opcode == 0x68 || *opcode == 0x6a || *opcode == 0x9c || *opcode == 0x9d) {
        add_to_sp(path, *opcode == 0x9d ? WORD : -WORD);
    } else if (*opcode == 0xc9) {
        move_sp(path, path->fp);
        pop(path, REGISTER_FP);
    }
}

static bool decode(struct code_place place, const uint8_t *at, struct instruction *instruction) {
    return at >= place.begin && at < place.end &&
           instruction_decode(at, place.end - at, (uintptr_t)at, instruction);
}

/* i386 code learns its address by a call to the next instruction, or to `mov (%esp), %reg; ret`. */
static void follow_call(struct path *path, struct code_place place,
                        const struct instruction *call) {
    const uint8_t *target = (const uint8_t *)call->target;
    if (WORD == 4 && target == path->at + call->size && *target / 8 == 0x58 / 8)
        add_to_sp(path, -WORD);
    else if (WORD == 4 && target >= place.begin && target < place.end - 3 && target[0] == 0x8b &&
             target[2] == 0x24 && target[3] == 0xc3)
        return;
    else if (path->sp.base != path->highest_call.base ||
             path->sp.offset > path->highest_call.offset)
        path->highest_call = path->sp;
}

static bool is_trap(struct code_place place, const uint8_t *at) {
    return at < place.begin || at >= place.end || *at == 0xf4 || *at == 0xcc;
}

enum ending { ENDS_NOWHERE, ENDS_AT_GOAL, ENDS_IN_RETURN, ENDS_IN_JUMP };

static enum ending ending_at(const uint8_t *code, const struct instruction *last) {
    if (last->is_escaped)
        return ENDS_NOWHERE;
    /* A jump through one fixed place, as in the PLT, is a tail call. Others may be a switch. */
    unsigned operand = code[last->operand_at];
    return !last->operand_at || (operand < 0xc0 && operand % 8 != 4) ? ENDS_IN_RETURN
                                                                     : ENDS_IN_JUMP;
}

/* `choices` is the generator's state, and stays as it is if the path met no branch. */
static enum ending follow(struct path *path, struct code_place place, const uint8_t *goal,
                          uint32_t *choices) {
    struct instruction next;
    for (int steps = 0; steps < STEPS_PER_PATH; steps++) {
        if (path->at == goal)
            return ENDS_AT_GOAL;
        if (is_trap(place, path->at) || !decode(place, path->at, &next))
            break;
        if (next.flow == FLOW_END)
            return ending_at(path->at, &next);
        bool jumps = next.flow == FLOW_JUMP;
        if (next.flow == FLOW_BRANCH) /* musl's allocator is full of branches round a trap */
            jumps = is_trap(place, path->at + next.size) ||
                    (!is_trap(place, (const uint8_t *)next.target) &&
                     (*choices = *choices * 1664525 + 1013904223) >> 31);
        else if (next.flow == FLOW_CALL || next.flow == FLOW_INDIRECT_CALL)
            follow_call(path, place, &next);
        else
            follow_stack(path, &next);
        path->at = jumps ? (const uint8_t *)next.target : path->at + next.size;
    }
    return ENDS_NOWHERE;
}

static void path_init(struct path *path, const uint8_t *start, bool after_call) {
    path->at = start;
    path->sp = (struct slot){REGISTER_SP, 0};
    path->fp = (struct slot){REGISTER_FP, 0};
    path->highest_call = after_call ? path->sp : nowhere;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        path->registers[i] = (struct followed){nowhere, nowhere, nowhere};
}

static void row_init(struct cfi_row *row, struct slot cfa) {
    *row = (struct cfi_row){.state = {{CFI_IN_REGISTER, cfa.base}, cfa.offset, {{0}}}};
    row->state.registers[REGISTER_RA] = (struct cfi_rule){CFI_AT_OFFSET, -WORD};
}

static void row_from_return(struct cfi_row *row, const struct path *path) {
    struct slot cfa = {path->sp.base, path->sp.offset + WORD};
    row_init(row, cfa);
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (REGISTERS_PRESERVED >> i & 1 && path->registers[i].source.base == cfa.base)
            row->state.registers[i] =
                (struct cfi_rule){CFI_AT_OFFSET, path->registers[i].source.offset - cfa.offset};
}

/* call *%gs:16 */
static bool is_in_kernel_call(struct code_place place) {
    return WORD == 4 && place.pc - place.begin >= 7 && place.pc[-7] == 0x65 &&
           place.pc[-6] == 0xff && place.pc[-5] == 0x15;
}

static bool is_true_return(const struct path *path, enum ending ending, struct code_place place) {
    struct slot sp = path->sp, call = path->highest_call;
    if (ending < ENDS_IN_RETURN || sp.base == NOWHERE || sp.offset < 0 ||
        (sp.base == call.base && sp.offset <= call.offset))
        return false;
    /* Calls are made at multiples of 16 bytes, so a frame is one too. Only i386's calls into the
     * kernel are not. */
    bool is_whole = sp.base == REGISTER_FP || (sp.offset + WORD) % 16 == 0;
    return place.interrupted || is_in_kernel_call(place) ? ending == ENDS_IN_RETURN : is_whole;
}

static bool starts_with(struct code_place place, const char *code, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (place.pc + i >= place.end || place.pc[i] != (uint8_t)code[i])
            return false;
    return true;
}

/* The registers lie in the kernel's sigcontext, at `offset` from sp. */
bool reading_find_signal_row(struct code_place place, struct cfi_row *row) {
    static const uint8_t order[2][17] = {
        {11, 10, 9, 8, 7, 6, 5, 4, 14}, {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16}};
    int32_t offset = WORD == 8 ? (starts_with(place, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9) ? 40 : 0)
                     : starts_with(place, "\xb8\xad\0\0\0\xcd\x80", 7)     ? 160
                     : starts_with(place, "\x58\xb8\x77\0\0\0\xcd\x80", 8) ? 4
                                                                           : 0;
    row_init(row, (struct slot){REGISTER_SP, offset});
    for (unsigned i = 0; offset && i < REGISTER_COUNT; i++)
        row->state.registers[i] = (struct cfi_rule){CFI_AT_OFFSET, order[WORD == 8][i] * WORD};
    return row->signal_frame = offset;
}

bool reading_find_row(struct code_place place, struct cfi_row *row) {
    struct path path;
    unsigned found = 0;
    for (uint32_t tries = 0, choices = 1, before = 0;
         tries < PATHS && choices != before && found < RETURNS_TO_COMPARE; tries++) {
        before = choices;
        path_init(&path, place.pc, !place.interrupted);
        if (is_true_return(&path, follow(&path, place, NULL, &choices), place) &&
            (!found++ || path.sp.offset + WORD > row->state.cfa_offset))
            row_from_return(row, &path);
    }
    return found;
}

bool reading_find_row_from(const uint8_t *start, struct code_place place, struct cfi_row *row) {
    struct path path;
    for (uint32_t tries = 0, choices = 1, before = 0; tries < PATHS && choices != before; tries++) {
        before = choices;
        path_init(&path, start, false);
        if (follow(&path, place, place.pc, &choices) != ENDS_AT_GOAL)
            continue;
        bool by_sp = path.sp.base == REGISTER_SP;
        if (!by_sp && path.fp.base != REGISTER_SP)
            continue;
        row_init(row, by_sp ? (struct slot){REGISTER_SP, WORD - path.sp.offset}
                            : (struct slot){REGISTER_FP, WORD - path.fp.offset});
        row->function = (uintptr_t)start;
        for (unsigned i = 0; i < REGISTER_COUNT; i++)
            if (REGISTERS_PRESERVED >> i & 1 && path.registers[i].copy.base == REGISTER_SP)
                row->state.registers[i] =
                    (struct cfi_rule){CFI_AT_OFFSET, path.registers[i].copy.offset - WORD};
        return true;
    }
    return false;
}

/* Whether straight code leads from `at` to an indirect call, and from that at once to a direct call
 * or a system call, and passes pc on the way. */
static bool passes_result_on(struct code_place place, const uint8_t *at) {
    enum { LONGEST = 16, BETWEEN = 4 };
    struct instruction next;
    bool has_passed = false;
    for (int steps = 0, call = -1; steps < LONGEST && decode(place, at, &next); steps++) {
        has_passed |= at == place.pc;
        bool enters_kernel = *at == 0xcd || (next.is_escaped && at[next.opcode_at] == 0x05);
        at += next.size;
        if (call >= 0 && (next.flow == FLOW_CALL || enters_kernel))
            return steps - call <= BETWEEN && (has_passed || at == place.pc);
        if (next.flow == FLOW_INDIRECT_CALL)
            call = steps;
        else if (next.flow != FLOW_ON)
            break;
    }
    return false;
}

bool reading_find_root(struct code_place place, struct cfi_row *row) {
    enum { REACH = 20 };
    row_init(row, (struct slot){REGISTER_SP, 0});
    row->state.registers[REGISTER_RA].how = CFI_UNDEFINED;
    for (ptrdiff_t back = 0; back <= MIN(REACH, place.pc - place.begin); back++)
        if (passes_result_on(place, place.pc - back))
            return true;
    return false;
}
