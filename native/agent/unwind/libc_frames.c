#include "libc_frames.h"

#if __has_include("reading.h")
#include "base/text.h"
#include "reading.h"

static bool find_from_symbol(const struct link_map *libc, struct code_place place,
                             struct cfi_row *row) {
    for (const char *name = READING_NEVER_RETURN; *name; name += strlen(name) + 1) {
        const ElfW(Sym) *symbol = object_lookup(libc, name);
        uintptr_t start = symbol ? libc->l_addr + symbol->st_value : 0;
        if (symbol &&
            call_address((uintptr_t)place.pc, place.interrupted) - start < symbol->st_size)
            return reading_find_row_from((const uint8_t *)start, place, row);
    }
    return false;
}

/* Every stack ends at a root, and to tell one takes all the paths that fail. So they are kept. */
static bool find_in_musl(const struct link_map *libc, struct code_place place,
                         struct cfi_row *row) {
    static const uint8_t *roots[8];
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (PEEK(roots[i]) == place.pc)
            return reading_find_root(place, row);
    if (find_from_symbol(libc, place, row) || reading_find_row(place, row))
        return true;
    if (!reading_find_root(place, row))
        return false;
    for (size_t i = 0; i < COUNT_OF(roots) && !SWAP_IF(roots[i], NULL, place.pc);)
        i++;
    return true;
}

enum cfi_result libc_find_row(const struct link_map *object, uintptr_t pc, bool interrupted,
                              struct cfi_row *row) {
    const ElfW(Phdr) *segment = object_segment_at(object, pc);
    if (!segment || (segment->p_flags & (PF_R | PF_X)) != (PF_R | PF_X))
        return CFI_ABSENT;
    const uint8_t *begin = (const uint8_t *)(object->l_addr + segment->p_vaddr);
    struct code_place place = {begin, begin + segment->p_filesz, (const uint8_t *)pc, interrupted};
    bool found =
        reading_find_signal_row(place, row) ||
        (LIBC_IS_MUSL && object_lookup(object, LIBC_MARK) && find_in_musl(object, place, row));
    return found ? CFI_FOUND : CFI_ABSENT;
}
#else
enum cfi_result libc_find_row(const struct link_map *object, uintptr_t pc, bool interrupted,
                              struct cfi_row *row) {
    (void)object, (void)pc, (void)interrupted, (void)row;
    return CFI_ABSENT;
}
#endif
