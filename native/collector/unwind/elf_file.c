#include "elf_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "narrow.h"

#define MAX_SEGMENTS 256
#define MAX_IMAGE_BYTES (1u << 30)
/* Linkers leave up to this much between where a segment is in the file and in memory. */
#define MAX_DRIFT (256u << 10)

static bool is_native(const Elf64_Ehdr *header) {
    bool is_narrow = WALKS_NARROW && header->e_machine == MACHINE_NARROW_ELF;
    return !memcmp(header->e_ident, ELFMAG, SELFMAG) &&
           (is_narrow || header->e_machine == MACHINE_ELF) &&
           header->e_ident[EI_CLASS] ==
               (is_narrow || sizeof(uintptr_t) == 4 ? ELFCLASS32 : ELFCLASS64);
}

static void widen_header(Elf64_Ehdr *header) {
    Elf32_Ehdr narrow;
    memcpy(&narrow, header, sizeof narrow);
    header->e_entry = narrow.e_entry;
    header->e_phoff = narrow.e_phoff;
    header->e_shoff = narrow.e_shoff;
    memcpy(&header->e_flags, &narrow.e_flags, sizeof narrow - offsetof(Elf32_Ehdr, e_flags));
}

/* Both work in place, and so from the end. */
static void widen_segments(Elf64_Phdr *segments, size_t count) {
    for (Elf32_Phdr s; count--;) {
        memcpy(&s, (char *)segments + count * sizeof s, sizeof s);
        segments[count] = (Elf64_Phdr){s.p_type,  s.p_flags,  s.p_offset, s.p_vaddr,
                                       s.p_paddr, s.p_filesz, s.p_memsz,  s.p_align};
    }
}

static void widen_sections(Elf64_Shdr *sections, size_t count) {
    for (Elf32_Shdr s; count--;) {
        memcpy(&s, (char *)sections + count * sizeof s, sizeof s);
        sections[count] =
            (Elf64_Shdr){s.sh_name, s.sh_type, s.sh_flags, s.sh_addr,      s.sh_offset,
                         s.sh_size, s.sh_link, s.sh_info,  s.sh_addralign, s.sh_entsize};
    }
}

static void find_build_id(struct elf_file *file, const Elf64_Phdr *notes) {
    uint8_t bytes[1024];
    ssize_t size = pread(file->fd, bytes, MIN(notes->p_filesz, sizeof bytes), notes->p_offset);
    struct cursor in = {bytes, bytes + MAX(size, 0), false};
    while (cursor_left(&in)) {
        uint64_t name_size = cursor_unsigned(&in, 4), id_size = cursor_unsigned(&in, 4);
        uint64_t type = cursor_unsigned(&in, 4);
        const uint8_t *name = cursor_take(&in, ALIGN_UP(name_size, 4));
        const uint8_t *id = cursor_take(&in, ALIGN_UP(id_size, 4));
        if (id && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
            memcpy(file->build_id, id, file->build_id_size = MIN(id_size, BUILD_ID_MAX));
    }
}

void elf_file_init(struct elf_file *file, int fd) {
    *file = (struct elf_file){.fd = fd};
    Elf64_Ehdr *header = &file->header;
    if (pread(fd, header, sizeof *header, 0) != sizeof *header || !is_native(header))
        return;
    bool is_narrow = elf_file_word(file) == 4;
    if (is_narrow)
        widen_header(header);
    if (header->e_phentsize != (is_narrow ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr)) ||
        header->e_phnum > MAX_SEGMENTS)
        return;
    ssize_t size = header->e_phnum * header->e_phentsize;
    file->segments = allocate(header->e_phnum * sizeof *file->segments + 1);
    if (pread(fd, file->segments, size, header->e_phoff) != size)
        header->e_phnum = 0;
    if (is_narrow)
        widen_segments(file->segments, header->e_phnum);
    EACH_SEGMENT(notes, file, PT_NOTE) find_build_id(file, notes);
}

void elf_file_deinit(struct elf_file *file) {
    close(file->fd);
    free(file->segments);
    *file = (struct elf_file){.fd = -1};
}

uint64_t elf_file_code_address(const struct elf_file *file, uint64_t offset) {
    EACH_SEGMENT(code, file, PT_LOAD) {
        if (code->p_flags & PF_X && offset < code->p_offset + code->p_filesz)
            return offset + code->p_vaddr - code->p_offset;
    }
    return offset;
}

const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address) {
    EACH_SEGMENT(segment, file, PT_LOAD) {
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

size_t elf_file_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size) {
    const Elf64_Phdr *segment = elf_file_segment_at(file, address);
    if (!segment)
        return 0;
    uint64_t into = address - segment->p_vaddr;
    ssize_t done =
        pread(file->fd, bytes, MIN(size, segment->p_filesz - into), segment->p_offset + into);
    return MAX(done, 0);
}

Elf64_Shdr elf_file_section(const struct elf_file *file, const char *name) {
    const Elf64_Ehdr *header = &file->header;
    Elf64_Shdr found = {0};
    if (!file->segments || header->e_shstrndx >= header->e_shnum)
        return found;
    bool is_narrow = elf_file_word(file) == 4;
    ssize_t size = header->e_shnum * (is_narrow ? sizeof(Elf32_Shdr) : sizeof found);
    Elf64_Shdr *sections = allocate(header->e_shnum * sizeof found);
    if (pread(file->fd, sections, size, header->e_shoff) == size) {
        if (is_narrow)
            widen_sections(sections, header->e_shnum);
        size_t length = MIN(sections[header->e_shstrndx].sh_size, 1u << 20);
        char *names = allocate(length + 1);
        if (pread(file->fd, names, length, sections[header->e_shstrndx].sh_offset) > 0)
            for (size_t i = 0; i < header->e_shnum; i++)
                if (sections[i].sh_name < length && !strcmp(names + sections[i].sh_name, name))
                    found = sections[i];
        free(names);
    }
    free(sections);
    return found;
}

bool elf_file_dynamic(const struct elf_file *file, uint64_t offset, Elf64_Dyn *entry) {
    uint8_t bytes[sizeof *entry];
    ssize_t word = elf_file_word(file), size = pread(file->fd, bytes, 2 * word, offset);
    struct cursor in = {bytes, bytes + MAX(size, 0), false};
    entry->d_tag = cursor_signed(&in, word);
    entry->d_un.d_val = cursor_unsigned(&in, word);
    return !in.failed && entry->d_tag != DT_NULL;
}

static bool copy_memory(int fd, pid_t pid, uint64_t address, uint64_t offset, uint64_t size) {
    static uint8_t bytes[65536];
    for (size_t done = 0, step; done < size; done += step) {
        step = read_memory(pid, address + done, bytes, MIN(size - done, sizeof bytes));
        if (!step || size > MAX_IMAGE_BYTES || pwrite(fd, bytes, step, offset + done) <= 0)
            return false;
    }
    return true;
}

/* The loader has added the load address to the pointers in the dynamic section. */
static bool undo_relocation(const struct elf_file *file, const Elf64_Phdr *dynamic, uint64_t bias) {
    ssize_t word = elf_file_word(file);
    Elf64_Dyn entry;
    for (uint64_t at = dynamic->p_offset; elf_file_dynamic(file, at, &entry); at += 2 * word) {
        entry.d_un.d_ptr -= entry.d_un.d_ptr >= bias ? bias : 0;
        if (pwrite(file->fd, &entry.d_un, word, at + word) != word)
            return false;
    }
    return true;
}

/* They are never loaded. */
static bool drop_sections(const struct elf_file *file) {
    static const uint64_t zero;
    ssize_t word = elf_file_word(file);
    off_t table = word == 4 ? offsetof(Elf32_Ehdr, e_shoff) : offsetof(Elf64_Ehdr, e_shoff);
    off_t counts = word == 4 ? offsetof(Elf32_Ehdr, e_shnum) : offsetof(Elf64_Ehdr, e_shnum);
    return pwrite(file->fd, &zero, word, table) == word && pwrite(file->fd, &zero, 4, counts) == 4;
}

static bool copy_image(struct elf_file *file, pid_t pid, uint64_t bias) {
    bool whole = true;
    EACH_SEGMENT(part, file, PT_LOAD) {
        whole &= copy_memory(file->fd, pid, bias + part->p_vaddr, part->p_offset, part->p_filesz);
    }
    EACH_SEGMENT(dynamic, file, PT_DYNAMIC) whole &= undo_relocation(file, dynamic, bias);
    return whole && drop_sections(file);
}

int elf_file_from_memory(pid_t pid, uint64_t start, uint64_t offset) {
    for (uint64_t drift = 0; drift <= MAX_DRIFT; drift += getpagesize()) {
        uint64_t base = start - offset - drift;
        Elf64_Ehdr header;
        if (read_memory(pid, base, &header, sizeof header) != sizeof header || !is_native(&header))
            continue;
        struct elf_file file;
        int fd = open_scratch_file("image");
        copy_memory(fd, pid, base, 0, getpagesize());
        elf_file_init(&file, fd);
        uint64_t bias = start - elf_file_code_address(&file, offset);
        const Elf64_Phdr *first = elf_file_segment_at(&file, base - bias);
        fd = first && !first->p_offset && copy_image(&file, pid, bias) ? dup(fd) : -1;
        elf_file_deinit(&file);
        return fd;
    }
    return -1;
}
