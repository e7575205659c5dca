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
    if (!header.sh_size && otherwise)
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

static uint64_t find_text(const struct elf_file *file, uint64_t tables) {
    struct section data = read_section(file, ".go.module", ".noptrdata");
    size_t word = elf_file_word(file);
    if (word == 8 && file->header.e_type == ET_DYN)
        relocate(data, file);
    uint64_t text = 0;
    for (size_t i = 0; !text && i + GO_MODULE_WORDS <= data.size / word; i++)
        if (word_at(data, word, i + GO_TABLES) == tables &&
            go_may_be_module(tables, word_at(data, word, i + GO_NAMES)))
            text = word_at(data, word, i + GO_TEXT);
    free(data.bytes);
    return text;
}

void go_tables_init(struct go_tables *tables, const struct elf_file *file) {
    struct section own = read_section(file, ".gopclntab", ".data.rel.ro.gopclntab");
    if (!own.bytes)
        return;
    *tables = (struct go_tables){own.bytes, own.bytes + own.size, find_text(file, own.address)};
    if (!tables->text || !go_tables_are_known(tables)) {
        free(own.bytes);
        *tables = (struct go_tables){0};
    }
}
