#include "golang.h"

#include <stdlib.h>
#include <string.h>

#include "cursor.h"

#define MAX_SECTION_BYTES (256u << 20)

struct section {
    uint8_t *bytes;
    uint64_t address;
    size_t size;
};

static struct section read_section(const struct elf_file *file, const char *name,
                                   const char *otherwise) {
    Elf64_Shdr header = elf_file_section(file, name);
    if (!header.sh_size)
        header = elf_file_section(file, otherwise);
    if (!header.sh_size || header.sh_size > MAX_SECTION_BYTES)
        return (struct section){0};
    uint8_t *bytes = allocate(header.sh_size);
    return (struct section){bytes, header.sh_addr,
                            elf_file_read(file, header.sh_addr, bytes, header.sh_size)};
}

/* Some linkers leave the pointers of a position-independent program to its relocations alone. */
static void relocate(struct section data, const struct elf_file *file) {
    struct section table = read_section(file, ".rela.dyn", ".rela");
    const Elf64_Rela *all = (const void *)table.bytes;
    for (size_t i = 0; i < table.size / sizeof *all; i++) {
        uint64_t at = all[i].r_offset - data.address;
        if (!ELF64_R_SYM(all[i].r_info) && at < data.size && data.size - at >= sizeof(uint64_t))
            memcpy(data.bytes + at, &all[i].r_addend, sizeof(uint64_t));
    }
    free(table.bytes);
}

static uint64_t word_at(struct section data, size_t word, size_t index) {
    struct cursor in = {data.bytes + index * word, data.bytes + data.size, false};
    return cursor_unsigned(&in, word);
}

static bool read_module(struct go_tables *tables, const struct elf_file *file, struct section data,
                        size_t first) {
    size_t word = elf_file_word(file);
    uint64_t begin = word_at(data, word, first + GO_TABLES);
    uint64_t size = word_at(data, word, first + GO_FUNCTIONS) +
                    word_at(data, word, first + GO_FUNCTIONS_SIZE) - begin;
    uint8_t magic[4];
    if (!go_may_be_module(begin, word_at(data, word, first + GO_NAMES)) ||
        size > MAX_SECTION_BYTES || elf_file_read(file, begin, magic, 4) != 4 ||
        !go_tables_are_known(&(struct go_tables){magic, magic + 4, 0}))
        return false;
    uint8_t *bytes = allocate(size + 1);
    *tables = (struct go_tables){bytes, bytes + elf_file_read(file, begin, bytes, size),
                                 word_at(data, word, first + GO_TEXT)};
    return true;
}

/* The moduledata leads to the tables, which a C linker may have merged into another section. */
void go_tables_init(struct go_tables *tables, const struct elf_file *file) {
    struct section data = read_section(file, ".go.module", ".noptrdata");
    size_t word = elf_file_word(file);
    if (data.bytes && word == 8 && file->header.e_type == ET_DYN)
        relocate(data, file);
    for (size_t i = 0; i + GO_MODULE_WORDS <= data.size / word; i++)
        if (read_module(tables, file, data, i))
            break;
    free(data.bytes);
}
