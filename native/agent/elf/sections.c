#include "sections.h"

#include "base/sys.h"
#include "base/text.h"

#define WANTED ".eh_frame"

static bool read_section(int fd, const ElfW(Ehdr) * header, size_t index, ElfW(Shdr) * section) {
    return sys_read_at(fd, section, sizeof *section, header->e_shoff + index * sizeof *section) ==
           sizeof *section;
}

static struct range search(int fd, uintptr_t entry) {
    ElfW(Ehdr) header;
    ElfW(Shdr) names, section;
    if (sys_read_at(fd, &header, sizeof header, 0) != sizeof header || header.e_entry != entry ||
        !read_section(fd, &header, header.e_shstrndx, &names))
        return (struct range){0, 0};
    for (size_t i = 1; i < header.e_shnum && read_section(fd, &header, i, &section); i++) {
        char name[sizeof WANTED];
        if (section.sh_flags & SHF_ALLOC &&
            sys_read_at(fd, name, sizeof name, names.sh_offset + section.sh_name) == sizeof name &&
            !memcmp(name, WANTED, sizeof name))
            return (struct range){section.sh_addr, section.sh_addr + section.sh_size};
    }
    return (struct range){0, 0};
}

struct range sections_find_frames(const char *path, uintptr_t entry) {
    int fd = sys_open(path);
    if (fd < 0)
        return (struct range){0, 0};
    struct range frames = search(fd, entry);
    SYS(close, fd);
    return frames;
}
