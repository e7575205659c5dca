/* musl is built without unwind tables, so its code is read instead. */
#include "frames.h"

#if LIBC_IS_MUSL && __has_include("reading.h")
#include "base/text.h"
#include "reading.h"

#define NEVER_RETURN "exit\0quick_exit\0pthread_exit\0abort\0__assert_fail\0"

static bool find_from_symbol(const struct link_map *libc, struct code_place place,
                             struct cfi_row *row) {
    for (const char *name = NEVER_RETURN; *name; name += strlen(name) + 1) {
        const ElfW(Sym) *symbol = object_lookup(libc, name);
        uintptr_t start = symbol ? libc->l_addr + symbol->st_value : 0;
        if (symbol &&
            call_address((uintptr_t)place.pc, place.interrupted) - start < symbol->st_size)
            return reading_find_row_from((const uint8_t *)start, place, row);
    }
    return false;
}

enum cfi_result libc_find_row(const struct link_map *object, uintptr_t pc, bool interrupted,
                              struct cfi_row *row) {
    const ElfW(Phdr) *segment =
        object_lookup(object, LIBC_MARK) ? object_segment_at(object, pc) : NULL;
    if (!segment || (segment->p_flags & (PF_R | PF_X)) != (PF_R | PF_X))
        return CFI_ABSENT;
    const uint8_t *begin = (const uint8_t *)(object->l_addr + segment->p_vaddr);
    struct code_place place = {begin, begin + segment->p_filesz, (const uint8_t *)pc, interrupted};
    if (find_from_symbol(object, place, row) || reading_find_row(place, row))
        return CFI_FOUND;
    *row = (struct cfi_row){0};
    row->state.registers[REGISTER_RA].how = CFI_UNDEFINED;
    return reading_is_root(place) ? CFI_FOUND : CFI_ABSENT;
}
#else
enum cfi_result libc_find_row(const struct link_map *object, uintptr_t pc, bool interrupted,
                              struct cfi_row *row) {
    (void)object, (void)pc, (void)interrupted, (void)row;
    return CFI_ABSENT;
}
#endif
