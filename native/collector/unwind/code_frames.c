#include "code_frames.h"

#if __has_include("reading.h")
#include <string.h>

#include "reading.h"

#define LARGEST_CODE (4u << 20)

struct search {
    uint64_t address;
    uint64_t function;
};

static bool is_musl(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash && (!strcmp(slash, "/libc.so") || !strncmp(slash, "/ld-musl-", 9));
}

static void look_at_symbol(const char *name, const Elf64_Sym *symbol, void *context) {
    struct search *search = context;
    for (const char *each = READING_NEVER_RETURN; *each; each += strlen(each) + 1)
        if (search->address - symbol->st_value < symbol->st_size && !strcmp(name, each))
            search->function = symbol->st_value;
}

enum cfi_result code_find_row(struct object *object, uint64_t pc, bool interrupted,
                              struct cfi_row *row) {
    uint8_t few[16];
    size_t size = elf_file_read(&object->file, pc, few, sizeof few);
    if (reading_find_signal_row((struct code_place){few, few + size, few, interrupted}, row))
        return CFI_FOUND;
    const Elf64_Phdr *segment = elf_file_segment_at(&object->file, pc);
    if (!is_musl(object->path) || !segment || !(segment->p_flags & PF_X) ||
        segment->p_filesz > LARGEST_CODE)
        return CFI_ABSENT;
    if (!object->code) {
        object->code = allocate(object->code_size = segment->p_filesz);
        object->code_address = segment->p_vaddr;
        elf_file_read(&object->file, segment->p_vaddr, object->code, object->code_size);
    }
    if (pc - object->code_address >= object->code_size)
        return CFI_ABSENT;
    struct code_place place = {object->code, object->code + object->code_size,
                               object->code + (pc - object->code_address), interrupted};
    if (reading_find_row(place, row))
        return CFI_FOUND;
    struct search search = {call_address(pc, interrupted), 0};
    elf_file_each_symbol(&object->file, false, look_at_symbol, &search);
    bool found = search.function
                     ? reading_find_row_from(place.pc - (pc - search.function), place, row)
                     : reading_find_root(place, row);
    return found ? CFI_FOUND : CFI_ABSENT;
}

void code_correct_leaf(const struct object *object, uint64_t pc, struct cfi_row *row) {
    uint8_t code[64];
    struct cfi_row read;
    if (sizeof(long) != 4 || row->state.cfa.how != CFI_IN_REGISTER ||
        row->state.cfa.value != REGISTER_SP || row->state.cfa_offset != 4)
        return;
    size_t size = elf_file_read(&object->file, pc, code, sizeof code);
    if (reading_find_row((struct code_place){code, code + size, code, true}, &read) &&
        read.state.cfa.value == REGISTER_SP && read.state.cfa_offset > 4)
        row->state = read.state;
}
#else
void code_correct_leaf(const struct object *object, uint64_t pc, struct cfi_row *row) {
    (void)object, (void)pc, (void)row;
}

enum cfi_result code_find_row(struct object *object, uint64_t pc, bool interrupted,
                              struct cfi_row *row) {
    (void)object, (void)pc, (void)interrupted, (void)row;
    return CFI_ABSENT;
}
#endif
