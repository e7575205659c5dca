/* i386 processes. Their registers keep i386's DWARF numbers, and each row is made to suit cfi_step,
 * which knows only those of x86-64. No step is cached. */
#include <string.h>

#include "output/binaries.h"
#include "unwind/fiber_roots.h"

enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP };

static struct registers renumber(const struct snapshot *snapshot) {
    static const uint8_t wide[] = {0, 2, 1, 3, 7, 6, 4, 5};
    static const uint8_t narrow_arguments[] = {EBX, ECX, EDX, ESI, EDI, EBP};
    static const uint8_t wide_arguments[] = MACHINE_SYSCALL_ARGUMENTS;
    const struct registers *from = &snapshot->registers;
    struct registers to = {.pc = from->pc, .interrupted = true};
    for (unsigned i = 0; i < COUNT_OF(wide); i++)
        to.value[i] = (uint32_t)from->value[wide[i]];
    for (unsigned i = 0; snapshot->known != ALL_REGISTERS && i < COUNT_OF(wide_arguments); i++)
        to.value[narrow_arguments[i]] = (uint32_t)from->value[wide_arguments[i]];
    return to;
}

struct narrow_reader {
    struct word_reader reader;
    struct stack_memory *memory;
};

/* Takes half of an aligned wide word, which never reaches into the next page. */
static bool read_word(struct word_reader *self, uintptr_t address, uintptr_t *word) {
    struct stack_memory *memory = ((struct narrow_reader *)self)->memory;
    uintptr_t from =
        (uint32_t)address == memory->sp ? memory->sp : ALIGN_DOWN((uint32_t)address, 8);
    if (address % 4 || !stack_memory_read(memory, from, word))
        return false;
    *word = (uint32_t)(*word >> 8 * ((uint32_t)address - from));
    return true;
}

static bool step(struct cfi_row *row, struct registers *registers, struct stack_memory *memory,
                 const struct object *object) {
    struct cfi_rule *rules = row->state.registers;
    uintptr_t sp = registers->value[ESP];
    rules[REGISTER_RA] = rules[EIP];
    if (rules[ESP].how == CFI_SAME)
        rules[ESP] = (struct cfi_rule){CFI_IS_OFFSET, 0};
    if (rules[REGISTER_SP].how == CFI_SAME)
        rules[REGISTER_SP] = (struct cfi_rule){CFI_IN_REGISTER, EDI};
    if (row->state.cfa.how == CFI_IN_REGISTER && (uint32_t)row->state.cfa.value < EIP) {
        uintptr_t cfa = registers->value[row->state.cfa.value] + row->state.cfa_offset;
        if (cfa < sp && object && strstr(object->path, "/" AGENT_FILE))
            sp = registers->value[row->state.cfa.value]; /* as in step_simply */
        for (unsigned i = 0; i < EIP; i++) /* an epilogue has restored what lies below sp */
            if (rules[i].how == CFI_AT_OFFSET && cfa + rules[i].value < sp && !row->signal_frame)
                rules[i] = (struct cfi_rule){CFI_IN_REGISTER, i};
    }
    registers->value[EIP] = registers->pc; /* the PLT's rule reads it */
    return cfi_step(row, registers, &(struct narrow_reader){{read_word}, memory}.reader) &&
           (registers->interrupted || registers->value[ESP] > sp);
}

static struct cfi_row by_frame_pointer(void) {
    struct cfi_row row = {.state = {.cfa = {CFI_IN_REGISTER, EBP}, .cfa_offset = 8}};
    row.state.registers[EIP] = (struct cfi_rule){CFI_AT_OFFSET, -4};
    row.state.registers[EBP] = (struct cfi_rule){CFI_AT_OFFSET, -8};
    return row;
}

/* Newer kernels' trampolines have no tables, and nor have musl's. */
static bool find_signal_row(const struct object *object, uint64_t pc, struct cfi_row *row) {
    enum { PLAIN_OFFSET = 4, RT_OFFSET = 12 + 128 + 20 }; /* from sp to the sigcontext */
    static const uint8_t order[] = {11, 10, 9, 8, 7, 6, 5, 4, 14};
    uint8_t code[8] = {0};
    elf_file_read(&object->file, pc, code, sizeof code);
    bool is_plain = !memcmp(code, "\x58\xb8\x77\0\0\0\xcd\x80", 8);
    if (!is_plain && memcmp(code, "\xb8\xad\0\0\0\xcd\x80", 7))
        return false;
    *row = (struct cfi_row){
        .state = {.cfa = {CFI_IN_REGISTER, ESP}, .cfa_offset = is_plain ? PLAIN_OFFSET : RT_OFFSET},
        .signal_frame = true};
    for (unsigned i = 0; i < COUNT_OF(order); i++)
        row->state.registers[i] = (struct cfi_rule){CFI_AT_OFFSET, 4 * order[i]};
    return true;
}

/* A static program has no tables for its PLT, or for `mov (%esp), %reg; ret`. */
static bool find_stub_row(const struct object *object, uint64_t pc, struct cfi_row *row) {
    uint8_t code[4] = {0};
    elf_file_read(&object->file, pc, code, sizeof code);
    *row = (struct cfi_row){.state = {.cfa = {CFI_IN_REGISTER, ESP}, .cfa_offset = 4}};
    row->state.registers[EIP] = (struct cfi_rule){CFI_AT_OFFSET, -4};
    return code[0] == 0xc3 || (code[0] == 0xff && (code[1] == 0x25 || code[1] == 0xa3)) ||
           (code[0] == 0x8b && (code[1] & 0xc7) == 4 && code[2] == 0x24 && code[3] == 0xc3);
}

/* The loader's entry code, or where a coroutine returns to. */
static bool is_root_without_tables(const struct object *object, uint64_t pc, bool interrupted) {
    struct cfi_row row;
    uint64_t entry = object->file.segments ? object->file.header.e_entry : 0;
    return (entry && pc - entry < ENTRY_CODE_BYTES &&
            object_find_row(object, entry, &row) == CFI_ABSENT) ||
           (!interrupted && object_find_row(object, pc, &row) == CFI_FOUND && row.function == pc) ||
           (!interrupted && fiber_root_is_at(object, pc));
}

static bool advance(struct walk *walk, struct stack *stack, const struct code_map *map) {
    struct registers *registers = &walk->registers;
    uintptr_t address = call_address(registers->pc, registers->interrupted);
    const struct code *code = space_find(map->space, address);
    if (!code && !registers->interrupted)
        return false; /* for the reason that the step before gave */
    if (stack->count == STACK_MAX_FRAMES) {
        stack->ending = ENDING_TOO_DEEP;
        return false;
    }
    if (unlikely(map->visit))
        map->visit(map->context, code, address, registers->value[ESP], false);
    struct object *object = code ? code->object : NULL;
    struct cfi_row row;
    enum cfi_result found = CFI_ABSENT;
    bool is_new;
    if (object) {
        object_load(object);
        found = object_find_row(object, address -= code->bias, &row);
    }
    uint32_t binary = object ? object->binary : code ? map->generated(map->context) : 0;
    uint32_t location = stack->frames[stack->count++] =
        location_id_noting(binary, address, &is_new);
    if (is_new && found == CFI_FOUND)
        location_set_function(location, address - row.function);
    if (object && found == CFI_ABSENT &&
        (find_signal_row(object, registers->pc - code->bias, &row) ||
         (registers->interrupted && find_stub_row(object, address, &row))))
        found = CFI_FOUND;

    bool is_root = found == CFI_FOUND
                       ? row.state.registers[EIP].how == CFI_UNDEFINED
                       : object && is_root_without_tables(object, registers->pc - code->bias,
                                                          registers->interrupted);
    stack->ending = is_root               ? ENDING_ROOT
                    : found == CFI_FOUND  ? ENDING_BAD_FRAME
                    : found == CFI_ABSENT ? ENDING_NO_UNWIND_INFO
                                          : ENDING_BAD_UNWIND_INFO;
    if (is_root || found == CFI_MALFORMED)
        return false;
    if (found == CFI_ABSENT) {
        row = by_frame_pointer();
        walk->guessed |= object && *object->path != '['; /* the vDSO is known to keep one */
    }
    if (!step(&row, registers, &walk->memory, object))
        return false;
    walk->last_slot =
        registers->interrupted ? 0 : registers->value[ESP] - 8; /* no argument is in that word */
    return true;
}

advance_function *frames_begin_other_abi(struct walk *walk, const struct snapshot *snapshot) {
    walk->registers = renumber(snapshot);
    return advance;
}
