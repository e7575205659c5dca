/* old_vdso COMMAND...: runs it with its vDSO linked where x86-64's was before Linux 3.16. */
#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>

#include "heap/common.h"

#define LINKED_AT 0xffffffffff700000
#define CANNOT_WRITE 77

static int open_proc(pid_t pid, const char *name, int flags) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, flags);
}

static off_t find_vdso(pid_t pid) {
    Elf64_auxv_t entry;
    int file = open_proc(pid, "auxv", O_RDONLY);
    do
        CHECK(read(file, &entry, sizeof entry) == sizeof entry);
    while (entry.a_type != AT_SYSINFO_EHDR);
    return entry.a_un.a_val;
}

static void relink_tables(char *image, Elf64_Dyn *entry) {
    Elf64_Sym *symbols = NULL;
    uint32_t count = 0;
    for (; entry->d_tag; entry++) {
        long tag = entry->d_tag;
        if (tag == DT_SYMTAB)
            symbols = (Elf64_Sym *)(image + entry->d_un.d_ptr);
        if (tag == DT_HASH)
            count = ((uint32_t *)(image + entry->d_un.d_ptr))[1];
        if (tag == DT_SYMTAB || tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_STRTAB ||
            tag == DT_VERSYM || tag == DT_VERDEF)
            entry->d_un.d_ptr += LINKED_AT;
    }
    CHECK(symbols && count);
    while (--count)
        if (symbols[count].st_shndx != SHN_ABS)
            symbols[count].st_value += LINKED_AT;
}

static int relink(pid_t pid) {
    static _Alignas(8) char image[4096];
    int memory = open_proc(pid, "mem", O_RDWR);
    off_t address = find_vdso(pid);
    CHECK(pread(memory, image, sizeof image, address) == sizeof image);
    const Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    Elf64_Phdr *segments = (Elf64_Phdr *)(image + header->e_phoff);
    for (Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++) {
        if (each->p_type == PT_DYNAMIC)
            relink_tables(image, (Elf64_Dyn *)(image + each->p_offset));
        each->p_vaddr += LINKED_AT;
    }
    return pwrite(memory, image, sizeof image, address) == sizeof image;
}

int main(int argc, char **argv) {
    int status;
    pid_t child = fork();
    if (!child)
        CHECK(argc > 1 && !ptrace(PTRACE_TRACEME, 0, 0, 0) && !execv(argv[1], argv + 1));
    CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    int is_relinked = relink(child);
    CHECK(!ptrace(PTRACE_DETACH, child, 0, 0) && waitpid(child, &status, 0) == child);
    return !is_relinked ? CANNOT_WRITE : status != 0;
}
