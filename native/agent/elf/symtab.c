#include "symtab.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/proc.h"
#include "base/sys.h"
#include "base/text.h"

struct file {
    const char *bytes;
    size_t size;
    const struct link_map *object;
};

struct visit {
    function_visitor *function; /* one of these two */
    variable_visitor *variable;
    void *context;
};

/* NULL unless all of it is in the file. */
static const void *part(struct file file, uint64_t offset, uint64_t size) {
    return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

static bool visit_table(struct file file, const ElfW(Shdr) * table, const ElfW(Shdr) * strings,
                        struct visit visit) {
    const ElfW(Sym) *symbol = part(file, table->sh_offset, table->sh_size);
    const char *names = part(file, strings->sh_offset, strings->sh_size);
    if (!symbol || !names || !strings->sh_size || names[strings->sh_size - 1])
        return false;
    bool is_in_file = true;
    for (size_t left = table->sh_size / sizeof *symbol; left--; symbol++) {
        uintptr_t begin = file.object->l_addr + symbol->st_value;
        /* Linkers make hidden symbols local: some put them after a file without a name. */
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FILE)
            is_in_file = symbol->st_name < strings->sh_size && names[symbol->st_name];
        bool is_static = is_in_file && ELF64_ST_BIND(symbol->st_info) == STB_LOCAL &&
                         ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;
        struct range range = {begin, begin + symbol->st_size};
        if (ELF64_ST_TYPE(symbol->st_info) != (visit.function ? STT_FUNC : STT_OBJECT) ||
            symbol->st_shndx == SHN_UNDEF || symbol->st_name >= strings->sh_size)
            continue;
        if (visit.function)
            visit.function(&(struct symtab_function){names + symbol->st_name, range, is_static},
                           visit.context);
        else
            visit.variable(range, visit.context);
    }
    return true;
}

/* If the loader was run as a command, the file is the loader's, and has other headers. */
static bool is_the_object(struct file file, const ElfW(Ehdr) * header) {
    struct object_headers loaded = object_headers(file.object);
    size_t size = loaded.count * sizeof *loaded.first;
    const void *headers = header ? part(file, header->e_phoff, size) : NULL;
    return headers && size && !memcmp(headers, loaded.first, size);
}

static bool visit_file(struct file file, uint32_t type, struct visit visit) {
    const ElfW(Ehdr) *header = part(file, 0, sizeof *header);
    if (!is_the_object(file, header))
        return false;
    const ElfW(Shdr) *sections = part(file, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum; i++)
        if (sections[i].sh_type == type && sections[i].sh_link < header->e_shnum)
            return visit_table(file, &sections[i], &sections[sections[i].sh_link], visit);
    return false;
}

static bool visit_object(const struct link_map *object, struct visit visit) {
    int fd = sys_open(object == object_first() ? PROC_SELF "exe" : object->l_name);
    if (fd < 0)
        return false;
    long size = SYS(lseek, fd, 0, SEEK_END);
    long bytes = size < 0 ? size : sys_map(NULL, size, PROT_READ, MAP_PRIVATE, fd);
    SYS(close, fd);
    if (sys_failed(bytes))
        return false;
    struct file file = {(const char *)bytes, size, object};
    bool found = visit_file(file, SHT_SYMTAB, visit);
    if (!found && visit.variable)
        visit_file(file, SHT_DYNSYM, visit);
    SYS(munmap, bytes, size);
    return found;
}

bool symtab_each_function_of(const struct link_map *object, function_visitor *visit,
                             void *context) {
    return visit_object(object, (struct visit){visit, NULL, context});
}

bool symtab_each_variable_of(const struct link_map *object, variable_visitor *visit,
                             void *context) {
    return visit_object(object, (struct visit){NULL, visit, context});
}
