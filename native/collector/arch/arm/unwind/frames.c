#include "unwind/ehabi_frames.h"

#include <string.h>

#define BLOCK_BYTES 1024u
#define BLOCKS 32
#define SEARCHED_BYTES (128u << 10)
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

struct ehabi_image *frames_image(const struct object *object) {
    const struct elf_file *file = &object->file;
    file_image = (struct file_image){{read_from_file, .guesses_mode = true}, object};
    file_image.image.entry = file->segments ? file->header.e_entry : 0;
    EACH_SEGMENT(index, file, EHABI_SEGMENT) {
        file_image.image.index = index->p_vaddr;
        file_image.image.index_size = index->p_filesz;
    }
    return &file_image.image;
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

bool frames_step_live(struct registers *registers, struct stack_memory *memory) {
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
        struct ehabi_image *image = frames_image(code->object);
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

uintptr_t frames_find_return(const struct space *space, struct stack_memory *memory,
                             uintptr_t lowest, uintptr_t gap) {
    uintptr_t word;
    int left = MAX_CANDIDATES;
    for (uintptr_t at = lowest;
         left && at - lowest < SEARCHED_BYTES && stack_memory_read(memory, at, &word); at += 4) {
        const struct code *code = space_find(space, word);
        if (!code || !code->object ||
            !ehabi_follows_call(frames_image(code->object), word - code->bias))
            continue;
        if (leads_on(space, memory, (struct registers){.value[REGISTER_SP] = at + gap, .pc = word}))
            return at;
        left--;
    }
    return 0;
}
