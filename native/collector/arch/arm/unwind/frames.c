/* ehabi.h, applied to other processes. */
#include "unwind/frames.h"

#include <string.h>

#include "ehabi.h"
#include "output/binaries.h"

#define BLOCK_BYTES 1024u
#define BLOCKS 32
#define MAX_CANDIDATES 64
#define CONVINCING_FRAMES 12

static struct file_image {
    struct ehabi_image image;
    const struct object *object;
} file_image;

static struct block {
    uint32_t object, address, size;
    uint8_t bytes[BLOCK_BYTES];
} blocks[BLOCKS];

static bool read_from_file(struct ehabi_image *image, uint32_t address, uint16_t *halfword) {
    const struct object *object = ((struct file_image *)image)->object;
    struct block *block = &blocks[(address / BLOCK_BYTES + 7 * object->number) % BLOCKS];
    if (block->object != object->number || address - block->address >= block->size) {
        const Elf64_Phdr *segment = elf_file_segment_at(&object->file, address);
        if (!segment)
            return false;
        block->object = object->number;
        block->address = MAX(ALIGN_DOWN(address, BLOCK_BYTES), segment->p_vaddr);
        block->size = elf_file_read(&object->file, block->address, block->bytes, BLOCK_BYTES);
    }
    if (address - block->address + sizeof *halfword > block->size)
        return false;
    memcpy(halfword, block->bytes + (address - block->address), sizeof *halfword);
    return true;
}

/* By link-time addresses. The result lasts until the next call. */
static struct ehabi_image *image_of(const struct object *object) {
    const struct elf_file *file = &object->file;
    file_image = (struct file_image){{read_from_file, .guesses_mode = true}, object};
    file_image.image.entry = file->segments ? file->header.e_entry : 0;
    EACH_SEGMENT(index, file, EHABI_SEGMENT) {
        file_image.image.index = index->p_vaddr;
        file_image.image.index_size = index->p_filesz;
    }
    return &file_image.image;
}

enum step_kind frames_compile(struct step *step, struct object *object, uint64_t pc,
                              bool interrupted) {
    uint64_t address = call_address(pc, interrupted), function;
    struct go_frame go;
    if (go_find_frame(&object->go, pc, interrupted, &go))
        return step_from_go(step, object, go, interrupted);
    struct ehabi_image *image = image_of(object);
    struct cfi_row row, from_sp;
    if ((step->cfa_offset = ehabi_signal_offset(image, pc))) {
        step->location = location_id(object->binary, call_address(pc, true));
        return STEP_SIGNAL;
    }
    enum cfi_result found = ehabi_find(image, pc, interrupted, &row);
    if (found == CFI_NO_CALL)
        return STEP_NO_CALL;
    step->location = location_id(object->binary, address);
    if (found != CFI_FOUND)
        return found == CFI_ABSENT ? STEP_NO_TABLES : STEP_MALFORMED;
    from_sp = row;
    if (row.state.cfa_offset && step_is_first_sight(step) &&
        (function = ehabi_find_prologue(image, pc, interrupted, &from_sp)))
        location_set_function(step->location, address - function);
    return step_from_row(step, &row);
}

void frames_find_row(const struct object *object, uint64_t pc, bool interrupted,
                     struct cfi_row *row) {
    ehabi_find(image_of(object), pc, interrupted, row);
}

struct live_image {
    struct ehabi_image image;
    pid_t tid;
    struct block block;
};

static bool read_from_process(struct ehabi_image *image, uint32_t address, uint16_t *halfword) {
    struct live_image *self = (struct live_image *)image;
    struct block *block = &self->block;
    if (address - block->address >= block->size) {
        block->address = ALIGN_DOWN(address, BLOCK_BYTES);
        block->size = read_memory(self->tid, block->address, block->bytes, BLOCK_BYTES);
    }
    if (address - block->address + sizeof *halfword > block->size)
        return false;
    memcpy(halfword, block->bytes + (address - block->address), sizeof *halfword);
    return true;
}

bool frames_step_without_tables(struct walk *walk, const struct object *object) {
    if (object) /* its code has been read already, in vain */
        return false;
    struct registers *registers = &walk->registers;
    struct stack_memory *memory = &walk->memory;
    struct live_image live = {{read_from_process, .guesses_mode = true}, .tid = memory->tid};
    struct cfi_row row;
    uintptr_t sp = registers->value[REGISTER_SP];
    bool may_lack_frame = registers->interrupted;
    return ehabi_find(&live.image, registers->pc, registers->interrupted, &row) == CFI_FOUND &&
           cfi_step(&row, registers, &memory->reader) &&
           registers->value[REGISTER_SP] + may_lack_frame > sp;
}

/* Calls that have ended leave their return addresses behind, but seldom a whole chain of them. */
static bool leads_on(const struct space *space, struct stack_memory *memory,
                     struct registers registers) {
    for (int depth = 0; depth < CONVINCING_FRAMES; depth++) {
        const struct code *code = space_find(space, registers.pc);
        if (!code || !code->object)
            return false;
        struct ehabi_image *image = image_of(code->object);
        uint32_t pc = registers.pc - code->bias;
        struct cfi_row row;
        if (ehabi_signal_offset(image, pc))
            return true;
        if (ehabi_find(image, pc, false, &row) != CFI_FOUND)
            return false;
        if (row.state.registers[REGISTER_RA].how == CFI_UNDEFINED)
            return depth > 0;
        bool lacks_base =
            row.state.cfa.value != REGISTER_SP && !registers.value[row.state.cfa.value];
        if (lacks_base && !ehabi_find_prologue(image, pc, false, &row))
            return false;
        if (!cfi_step(&row, &registers, &memory->reader))
            return false;
    }
    return true;
}

/* The first place on the stack, from `lowest` up, with a return address that leads on to a root, or
 * 0. The caller's sp is `gap` bytes above it. */
static uintptr_t find_return(const struct space *space, struct stack_memory *memory,
                             uintptr_t lowest, uintptr_t gap) {
    uintptr_t word;
    int left = MAX_CANDIDATES;
    for (uintptr_t at = lowest;
         left && at - lowest < SEARCHED_BYTES && stack_memory_read(memory, at, &word); at += 4) {
        const struct code *code = space_find(space, word);
        if (!code || !code->object ||
            !ehabi_follows_call(image_of(code->object), word - code->bias))
            continue;
        if (leads_on(space, memory, (struct registers){.value[REGISTER_SP] = at + gap, .pc = word}))
            return at;
        left--;
    }
    return 0;
}

/* Frames have no fixed layout here, so it is the return address that is looked for. */
bool frames_infer_base(struct walk *walk, const struct step *step, const struct code *code) {
    struct registers *registers = &walk->registers;
    struct cfi_row row = {0};
    uintptr_t lowest = registers->value[REGISTER_SP], gap = WORD;
    for (unsigned i = 0; i < step->count; i++)
        gap = step->registers[i] == REGISTER_RA ? -step->slots[i] * WORD : gap;
    if (ehabi_find_prologue(image_of(code->object), registers->pc - code->bias,
                            registers->interrupted, &row))
        lowest += row.state.cfa_offset - gap;
    uintptr_t slot = find_return(walk->space, &walk->memory, lowest, gap);
    registers->value[step->cfa_register] = slot + gap - step->cfa_offset;
    walk->guessed |= slot != lowest;
    return slot;
}

bool frames_pass_over_caller(struct walk *walk, uintptr_t caller_sp) {
    uintptr_t slot = find_return(walk->space, &walk->memory, caller_sp, WORD);
    walk->registers.value[REGISTER_SP] = slot + WORD;
    walk->registers.interrupted = false;
    walk->known = BIT(REGISTER_SP);
    walk->guessed = true;
    return slot && stack_memory_read(&walk->memory, slot, &walk->registers.pc);
}
