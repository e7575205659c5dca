/* The exports are found as the loader finds them, since a file that was put together from memory
 * has no sections. */
#include <stdlib.h>
#include <unistd.h>

#include "elf_file.h"

#define MAX_TABLE_BYTES (1u << 30)

struct table {
    uint64_t offset, size;
};

static uint64_t dynamic_value(const struct elf_file *file, int64_t tag) {
    Elf64_Dyn entry;
    EACH_SEGMENT(dynamic, file, PT_DYNAMIC) {
        for (uint64_t at = dynamic->p_offset; elf_file_dynamic(file, at, &entry);
             at += 2 * elf_file_word(file))
            if (entry.d_tag == tag)
                return entry.d_un.d_val;
    }
    return 0;
}

static uint32_t word_at(const struct elf_file *file, uint64_t address) {
    uint32_t word = 1; /* which ends a chain */
    elf_file_read(file, address, &word, sizeof word);
    return word;
}

/* The last symbol ends the chain of the highest bucket. */
static uint64_t count_dynamic_symbols(const struct elf_file *file) {
    uint64_t table = dynamic_value(file, DT_HASH);
    if (table || !(table = dynamic_value(file, DT_GNU_HASH)))
        return table ? word_at(file, table + 4) : 0;
    uint64_t count = MIN(word_at(file, table), MAX_TABLE_BYTES / 4),
             first = word_at(file, table + 4);
    uint64_t buckets = table + 16 + (uint64_t)elf_file_word(file) * word_at(file, table + 8),
             last = 0;
    uint32_t *starts = allocate(4 * count + 1);
    elf_file_read(file, buckets, starts, 4 * count);
    for (size_t i = 0; i < count; i++)
        last = MAX(last, starts[i]);
    free(starts);
    if (last < first)
        return 0;
    while (!(word_at(file, buckets + 4 * (count + last - first)) & 1))
        last++;
    return last + 1;
}

bool elf_file_has_soname(const struct elf_file *file) {
    return dynamic_value(file, DT_SONAME);
}

bool elf_file_may_export(const struct elf_file *file, const char *name) {
    uint64_t table = dynamic_value(file, DT_GNU_HASH);
    uint32_t head[3] = {0}, hash = 5381; /* buckets, the first symbol, and words of the filter */
    if (!table)
        return dynamic_value(file, DT_HASH);
    if (!elf_file_read(file, table, head, sizeof head) || !head[0])
        return false;
    while (*name)
        hash = hash * 33 + (uint8_t)*name++;
    uint64_t buckets = table + 16 + (uint64_t)elf_file_word(file) * head[2];
    uint64_t symbol = word_at(file, buckets + 4ull * (hash % head[0]));
    for (uint32_t link = 0; symbol && symbol >= head[1] && !(link & 1); symbol++)
        if (((link = word_at(file, buckets + 4 * (head[0] + symbol - head[1]))) | 1) == (hash | 1))
            return true;
    return false;
}

static struct table loaded_table(const struct elf_file *file, int64_t tag, uint64_t size) {
    uint64_t address = dynamic_value(file, tag);
    const Elf64_Phdr *segment = address ? elf_file_segment_at(file, address) : NULL;
    return segment ? (struct table){segment->p_offset + address - segment->p_vaddr, size}
                   : (struct table){0, 0};
}

static size_t symbol_size(const struct elf_file *file) {
    return elf_file_word(file) == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
}

static Elf64_Sym symbol_at(const struct elf_file *file, const void *table, size_t index) {
    if (elf_file_word(file) == 8)
        return ((const Elf64_Sym *)table)[index];
    Elf32_Sym s = ((const Elf32_Sym *)table)[index];
    return (Elf64_Sym){s.st_name, s.st_info, s.st_other, s.st_shndx, s.st_value, s.st_size};
}

static void visit_table(const struct elf_file *file, struct table symbols, struct table strings,
                        symbol_visitor *visit, void *context) {
    if (symbols.size > MAX_TABLE_BYTES || strings.size > MAX_TABLE_BYTES)
        return;
    void *all = allocate(symbols.size + 1);
    char *names = allocate(strings.size + 1);
    if (pread(file->fd, all, symbols.size, symbols.offset) > 0 &&
        pread(file->fd, names, strings.size, strings.offset) > 0)
        for (size_t i = 0; i < symbols.size / symbol_size(file); i++) {
            Elf64_Sym symbol = symbol_at(file, all, i);
            if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < strings.size)
                visit(names + symbol.st_name, &symbol, context);
        }
    free(all);
    free(names);
}

void elf_file_each_symbol(const struct elf_file *file, bool all, symbol_visitor *visit,
                          void *context) {
    visit_table(file,
                loaded_table(file, DT_SYMTAB, count_dynamic_symbols(file) * symbol_size(file)),
                loaded_table(file, DT_STRTAB, dynamic_value(file, DT_STRSZ)), visit, context);
    if (!all)
        return;
    Elf64_Shdr symbols = elf_file_section(file, ".symtab"),
               strings = elf_file_section(file, ".strtab");
    visit_table(file, (struct table){symbols.sh_offset, symbols.sh_size},
                (struct table){strings.sh_offset, strings.sh_size}, visit, context);
}
