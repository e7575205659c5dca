#include "stub.h"

#include <elf.h>
#include <string.h>

#define ARM_HARD_FLOAT 0x400
#define LARGEST_PAGE 0x10000

struct abi abi_of(const void *head) {
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } file;
    memcpy(&file, head, sizeof file);
    bool is_wide = file.wide.e_ident[EI_CLASS] == ELFCLASS64;
    return (struct abi){is_wide, file.wide.e_machine,
                        is_wide ? file.wide.e_flags : file.narrow.e_flags};
}

bool abi_equal(struct abi one, struct abi other) {
    return one.is_wide == other.is_wide && one.machine == other.machine &&
           !((one.flags ^ other.flags) & ARM_HARD_FLOAT);
}

/* clang-format off */
#define AT(member) offsetof(struct file, member)
#define SEGMENT(type, at, size, alignment) \
    {.p_type = type, .p_flags = PF_R | PF_W, .p_offset = at, .p_vaddr = at, .p_filesz = size, \
     .p_memsz = size, .p_align = alignment}

/* One segment, and a symbol table with no symbols. Without PT_GNU_STACK, the program's stack would
 * be made executable. */
#define DEFINE_STUB(bits) \
    static size_t stub_of_##bits(void *bytes, struct abi abi) { \
        struct file { \
            Elf##bits##_Ehdr head; \
            Elf##bits##_Phdr segments[3]; \
            Elf##bits##_Dyn tags[6]; \
            uint32_t hash[4]; \
            Elf##bits##_Sym symbol; \
            char strings[8]; \
        } file = { \
            .head = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS##bits, ELFDATA2LSB, EV_CURRENT}, \
                     .e_type = ET_DYN, .e_machine = abi.machine, .e_version = EV_CURRENT, \
                     .e_phoff = AT(segments), .e_flags = abi.flags, .e_ehsize = sizeof file.head, \
                     .e_phentsize = sizeof *file.segments, .e_phnum = 3}, \
            .segments = {SEGMENT(PT_LOAD, 0, sizeof file, LARGEST_PAGE), \
                         SEGMENT(PT_DYNAMIC, AT(tags), sizeof file.tags, bits / 8), \
                         SEGMENT(PT_GNU_STACK, 0, 0, 16)}, \
            .tags = {{DT_HASH, {AT(hash)}}, {DT_STRTAB, {AT(strings)}}, {DT_SYMTAB, {AT(symbol)}}, \
                     {DT_STRSZ, {1}}, {DT_SYMENT, {sizeof file.symbol}}}, \
            .hash = {1, 1}, \
        }; \
        _Static_assert(sizeof file <= STUB_BYTES, "the caller's room"); \
        memcpy(bytes, &file, sizeof file); \
        return sizeof file; \
    }
DEFINE_STUB(32)
DEFINE_STUB(64)
/* clang-format on */

size_t stub_make(void *bytes, struct abi abi) {
    return (abi.is_wide ? stub_of_64 : stub_of_32)(bytes, abi);
}
