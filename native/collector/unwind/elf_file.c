#include "elf_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "machine.h"

#define MAX_SEGMENTS 256
#define MAX_IMAGE_BYTES (1u << 30)
/* Linkers leave up to this much between where a segment is in the file and in memory. */
#define MAX_DRIFT (256u << 10)

static bool is_native(const Elf64_Ehdr *header) {
    return !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_machine == MACHINE_ELF && header->e_phentsize == sizeof(Elf64_Phdr) &&
           header->e_phnum <= MAX_SEGMENTS;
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
    size_t size = header->e_phnum * sizeof *file->segments;
    file->segments = allocate(size);
    if (pread(fd, file->segments, size, header->e_phoff) != (ssize_t)size)
        header->e_phnum = 0;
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
    ssize_t size = header->e_shnum * sizeof found;
    Elf64_Shdr *sections = allocate(size);
    if (pread(file->fd, sections, size, header->e_shoff) == size) {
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
static bool undo_relocation(int fd, const Elf64_Phdr *dynamic, uint64_t bias) {
    Elf64_Dyn entry;
    for (off_t at = dynamic->p_offset;
         pread(fd, &entry, sizeof entry, at) == sizeof entry && entry.d_tag; at += sizeof entry) {
        entry.d_un.d_ptr -= entry.d_un.d_ptr >= bias ? bias : 0;
        if (pwrite(fd, &entry, sizeof entry, at) != sizeof entry)
            return false;
    }
    return true;
}

static bool copy_image(struct elf_file *file, pid_t pid, uint64_t bias) {
    bool whole = true;
    EACH_SEGMENT(part, file, PT_LOAD) {
        whole &= copy_memory(file->fd, pid, bias + part->p_vaddr, part->p_offset, part->p_filesz);
    }
    EACH_SEGMENT(dynamic, file, PT_DYNAMIC) whole &= undo_relocation(file->fd, dynamic, bias);
    file->header.e_shoff = file->header.e_shnum = file->header.e_shstrndx = 0; /* never loaded */
    return whole && pwrite(file->fd, &file->header, sizeof file->header, 0) > 0;
}

int elf_file_from_memory(pid_t pid, uint64_t start, uint64_t offset) {
    for (uint64_t drift = 0; drift <= MAX_DRIFT; drift += getpagesize()) {
        uint64_t base = start - offset - drift;
        Elf64_Ehdr header;
        if (read_memory(pid, base, &header, sizeof header) != sizeof header || !is_native(&header))
            continue;
        struct elf_file file;
        int fd = memfd_create("image", MFD_CLOEXEC);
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
