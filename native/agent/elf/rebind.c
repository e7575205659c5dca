#include "rebind.h"

#include <sys/mman.h>

#include "arch.h"
#include "base/sys.h"
#include "base/text.h"

/* What the loader left the page at `address` as, or -1. */
static int protection_at(const struct link_map *object, uintptr_t address) {
    struct object_headers headers = object_headers(object);
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        uintptr_t begin = object->l_addr + header->p_vaddr;
        struct range pages = {ALIGN_DOWN(begin, page_size),
                              ALIGN_DOWN(begin + header->p_memsz, page_size)};
        if (header->p_type == PT_GNU_RELRO && range_has(pages, address))
            return PROT_READ;
    }
    const ElfW(Phdr) *segment = object_segment_at(object, address);
    if (!segment)
        return -1;
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

/* Opens a range of one segment for writing, or puts it back. */
static bool set_writable(const struct link_map *object, struct range range, bool writable) {
    int protection = protection_at(object, range.begin);
    if (protection < 0 || protection & PROT_WRITE)
        return protection >= 0;
    uintptr_t begin = ALIGN_DOWN(range.begin, page_size);
    return SYS(mprotect, begin, range.end - begin, protection | (writable ? PROT_WRITE : 0)) == 0;
}

static bool set_symbols_writable(const struct rebinding *list, size_t count, bool writable) {
    bool done = true;
    for (const struct link_map *object = object_first(); object; object = object_next(object)) {
        struct range range = {UINTPTR_MAX, 0};
        for (size_t i = 0; i < count; i++) {
            if (list[i].definition.object == object) {
                range.begin = MIN(range.begin, (uintptr_t)list[i].definition.symbol);
                range.end = MAX(range.end, (uintptr_t)(list[i].definition.symbol + 1));
            }
        }
        if (range.end)
            done &= set_writable(object, range, writable);
    }
    return done;
}

bool rebind_symbols(const struct rebinding *list, size_t count) {
    bool writable = set_symbols_writable(list, count, true);
    for (size_t i = 0; writable && i < count; i++) {
        ElfW(Sym) *symbol = list[i].definition.symbol;
        symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
        POKE(symbol->st_value, (uintptr_t)list[i].hook - list[i].definition.object->l_addr);
    }
    set_symbols_writable(list, count, false);
    return writable;
}

static bool rebind_table(const struct link_map *object, const ElfW(Rela) * entry, size_t entries,
                         const struct rebinding *list, size_t count) {
    struct range targets = {UINTPTR_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        targets.begin = MIN(targets.begin, (uintptr_t)list[i].real);
        targets.end = MAX(targets.end, (uintptr_t)list[i].real + 1);
    }
    const ElfW(Sym) *symbols = object_table(object, DT_SYMTAB);
    const char *strings = object_table(object, DT_STRTAB);
    bool done = true;
    for (; entries--; entry++) {
        void **slot = (void **)(object->l_addr + entry->r_offset);
        if (!arch_is_symbol_relocation(ELF64_R_TYPE(entry->r_info)) ||
            !range_has(targets, (uintptr_t)*slot))
            continue;
        for (size_t i = 0; i < count; i++) {
            if (*slot != list[i].real ||
                !text_equal(strings + symbols[ELF64_R_SYM(entry->r_info)].st_name, list[i].name))
                continue;
            struct range range = {(uintptr_t)slot, (uintptr_t)(slot + 1)};
            if (set_writable(object, range, true)) {
                *slot = list[i].hook;
                set_writable(object, range, false);
            } else {
                done = false;
            }
        }
    }
    return done;
}

bool rebind_references(const struct rebinding *list, size_t count) {
    bool done = true;
    for (const struct link_map *object = object_first(); object; object = object_next(object)) {
        const ElfW(Rela) *data = object_table(object, DT_RELA);
        const ElfW(Rela) *calls = object_table(object, DT_JMPREL);
        size_t relative = object_value(object, DT_RELACOUNT); /* they come first and name nothing */
        if (data)
            done &= rebind_table(object, data + relative,
                                 object_value(object, DT_RELASZ) / sizeof *data - relative, list,
                                 count);
        if (calls)
            done &= rebind_table(object, calls, object_value(object, DT_PLTRELSZ) / sizeof *calls,
                                 list, count);
    }
    return done;
}
