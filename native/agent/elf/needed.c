#include "needed.h"

#include "base/sys.h"
#include "object.h"

#define MOST_SEGMENTS 32
#define MOST_ENTRIES 64 /* linkers put these first */

static bool read_all(int fd, void *bytes, size_t size, uintptr_t offset) {
    return sys_read_at(fd, bytes, size, offset) == (long)size;
}

/* Returns where the strings are in the file, or 0. */
static NOINLINE uintptr_t read_entries(int fd, ElfW(Dyn) entries[MOST_ENTRIES]) {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MOST_SEGMENTS];
    if (!read_all(fd, &header, sizeof header, 0) || header.e_phentsize != sizeof *segments ||
        header.e_phnum > MOST_SEGMENTS ||
        !read_all(fd, segments, header.e_phnum * sizeof *segments, header.e_phoff))
        return 0;
    const ElfW(Phdr) *end = segments + header.e_phnum;
    for (const ElfW(Phdr) *it = segments; it < end; it++)
        if (it->p_type == PT_DYNAMIC)
            read_all(fd, entries, MIN(it->p_filesz, MOST_ENTRIES * sizeof *entries), it->p_offset);
    uintptr_t strings = 0;
    for (size_t i = 0; i < MOST_ENTRIES && entries[i].d_tag != DT_NULL; i++)
        strings = entries[i].d_tag == DT_STRTAB ? entries[i].d_un.d_ptr : strings;
    for (const ElfW(Phdr) *it = segments; strings && it < end; it++)
        if (it->p_type == PT_LOAD && strings - it->p_vaddr < it->p_filesz)
            return strings - it->p_vaddr + it->p_offset;
    return 0;
}

void needed_each(int fd, void (*visit)(const char *name, void *context), void *context) {
    ElfW(Dyn) entries[MOST_ENTRIES] = {{0}};
    uintptr_t strings = read_entries(fd, entries);
    for (size_t i = 0; strings && i < MOST_ENTRIES && entries[i].d_tag != DT_NULL; i++) {
        char name[128] = "";
        if (entries[i].d_tag == DT_NEEDED &&
            sys_read_at(fd, name, sizeof name - 1, strings + entries[i].d_un.d_val) > 0)
            visit(name, context);
    }
}
