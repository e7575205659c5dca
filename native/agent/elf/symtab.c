#include "symtab.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/proc.h"
#include "base/startup.h"
#include "base/sys.h"
#include "base/text.h"

struct file {
    const char *bytes;
    size_t size;
};

/* NULL unless all of it is in the file. */
static const void *part(struct file file, uint64_t offset, uint64_t size) {
    return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

static bool visit_table(struct file file, const ElfW(Shdr) * table, const ElfW(Shdr) * strings,
                        function_visitor *visit, void *context) {
    const ElfW(Sym) *symbol = part(file, table->sh_offset, table->sh_size);
    const char *names = part(file, strings->sh_offset, strings->sh_size);
    if (!symbol || !names || !strings->sh_size || names[strings->sh_size - 1])
        return false;
    bool is_in_file = true;
    for (size_t left = table->sh_size / sizeof *symbol; left--; symbol++) {
        uintptr_t begin = object_first()->l_addr + symbol->st_value;
        /* Linkers make hidden symbols local: some put them after a file without a name. */
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FILE)
            is_in_file = symbol->st_name < strings->sh_size && names[symbol->st_name];
        bool is_static = is_in_file && ELF64_ST_BIND(symbol->st_info) == STB_LOCAL &&
                         ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            symbol->st_name < strings->sh_size)
            visit(&(struct symtab_function){names + symbol->st_name,
                                            {begin, begin + symbol->st_size},
                                            is_static},
                  context);
    }
    return true;
}

/* If the loader was run as a command, the file is the loader's, and has other headers. */
static bool is_the_executable(struct file file, const ElfW(Ehdr) * header) {
    size_t size = startup.header_count * sizeof *startup.headers;
    const void *headers = header ? part(file, header->e_phoff, size) : NULL;
    return headers && !memcmp(headers, startup.headers, size);
}

static bool visit_file(struct file file, function_visitor *visit, void *context) {
    const ElfW(Ehdr) *header = part(file, 0, sizeof *header);
    if (!is_the_executable(file, header))
        return false;
    const ElfW(Shdr) *sections = part(file, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            return visit_table(file, &sections[i], &sections[sections[i].sh_link], visit, context);
    return false;
}

bool symtab_each_function(function_visitor *visit, void *context) {
    int fd = sys_open(PROC_SELF "exe");
    if (fd < 0)
        return false;
    long size = SYS(lseek, fd, 0, SEEK_END);
    long bytes = size < 0 ? size : sys_map(NULL, size, PROT_READ, MAP_PRIVATE, fd);
    SYS(close, fd);
    if (sys_failed(bytes))
        return false;
    bool found = visit_file((struct file){(const char *)bytes, size}, visit, context);
    SYS(munmap, bytes, size);
    return found;
}
