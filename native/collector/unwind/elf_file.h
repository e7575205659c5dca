/* The headers of an ELF file that another process has mapped. The file is read, never mapped, since
 * anybody may cut it short. Those of a 32-bit file are widened as they are read. */
#pragma once

#include <elf.h>

#include "base/support.h"
#include "segment.h"

struct elf_file {
    int fd;
    Elf64_Ehdr header;
    Elf64_Phdr *segments; /* NULL unless it is for this machine */
    uint8_t build_id[BUILD_ID_MAX];
    size_t build_id_size;
};

/* The size of an address in the file. */
static inline size_t elf_file_word(const struct elf_file *file) {
    return file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
}

/* Takes over `fd`. */
void elf_file_init(struct elf_file *file, int fd);
void elf_file_deinit(struct elf_file *file);

#define EACH_SEGMENT(segment, file, type)                                           \
    for (const Elf64_Phdr *segment = (file)->segments;                              \
         segment && segment < (file)->segments + (file)->header.e_phnum; segment++) \
        if (segment->p_type == (type))

/* The link-time address of the code that is mapped from `offset`. */
uint64_t elf_file_code_address(const struct elf_file *file, uint64_t offset);

/* The loaded segment that holds a link-time address, or NULL. */
const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);

/* Reads up to `size` bytes at a link-time address, and returns how many. */
size_t elf_file_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size);

/* Its size is 0 if there is no such section. */
Elf64_Shdr elf_file_section(const struct elf_file *file, const char *name);

/* Reads the entry of the dynamic section at a file offset. Returns false at the end. */
bool elf_file_dynamic(const struct elf_file *file, uint64_t offset, Elf64_Dyn *entry);

bool elf_file_has_soname(const struct elf_file *file);

/* A quick test, which goes by the name's hash if the file has such a table. */
bool elf_file_may_export(const struct elf_file *file, const char *name);

typedef void symbol_visitor(const char *name, const Elf64_Sym *symbol, void *context);

/* Visits what the file exports, and with `all`, the rest of its symbol table. */
void elf_file_each_symbol(const struct elf_file *file, bool all, symbol_visitor *visit,
                          void *context);

/* For a file that can no longer be opened: puts its loaded parts together from the memory of `pid`,
 * which maps it from `offset` at `start`. Returns a descriptor, or -1. */
int elf_file_from_memory(pid_t pid, uint64_t start, uint64_t offset);
