/* Reads the frame at every call in glibc, whose tables say what it is, and prints how many came out
 * right, how many wrong, and how many not at all. */
#include "reading.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

#include "instruction.h"

static long right, wrong, unknown;

static bool is_like(const struct cfi_state *read, const struct cfi_state *told) {
    if (read->cfa.value != told->cfa.value) /* some functions can be unwound from either */
        return read->cfa.value == REGISTER_SP &&
               !memcmp(&read->registers[REGISTER_FP], &told->registers[REGISTER_FP], 8);
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (REGISTERS_PRESERVED >> i & 1 && memcmp(&read->registers[i], &told->registers[i], 8))
            return false;
    return read->cfa_offset == told->cfa_offset;
}

static void judge_function(const struct cfi_tables *tables, struct code_place place,
                           uintptr_t function) {
    struct instruction next;
    struct cfi_row told, read;
    for (uintptr_t at = function;
         cfi_find(tables, at, &told) == CFI_FOUND && told.function == function &&
         instruction_decode((const uint8_t *)at, 15, at, &next);
         at += next.size) {
        place.pc = (const uint8_t *)at + next.size;
        if ((next.flow != FLOW_CALL && next.flow != FLOW_INDIRECT_CALL) ||
            told.state.cfa.how != CFI_IN_REGISTER ||
            (sizeof(long) == 4 && next.flow == FLOW_CALL && /* it only learns its own address */
             !memcmp((const char *)next.target + 2, "\x24\xc3", 2)))
            continue;
        ++*(!reading_find_row(place, &read)     ? &unknown
            : is_like(&read.state, &told.state) ? &right
                                                : &wrong);
    }
}

static int judge_libc(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    if (!strstr(object->dlpi_name, "libc.so"))
        return 0;
    struct cfi_tables tables = {0};
    struct code_place place = {0};
    for (const ElfW(Phdr) *each = object->dlpi_phdr; each < object->dlpi_phdr + object->dlpi_phnum;
         each++) {
        const uint8_t *begin = (const uint8_t *)object->dlpi_addr + each->p_vaddr;
        if (each->p_type == PT_GNU_EH_FRAME)
            tables.header = begin;
        else if (each->p_type == PT_LOAD && each->p_flags & PF_X)
            place.begin = begin, place.end = begin + each->p_filesz;
        if (each->p_type == PT_LOAD && !(each->p_flags & PF_W))
            tables.begin = begin, tables.end = begin + each->p_filesz;
    }
    const int32_t *index = (const int32_t *)tables.header + 2;
    for (int32_t i = 0; i < *index; i++)
        judge_function(&tables, place, (uintptr_t)tables.header + index[1 + 2 * i]);
    return 1;
}

int main(void) {
    dl_iterate_phdr(judge_libc, NULL);
    printf("%ld %ld %ld\n", right, wrong, unknown);
}
