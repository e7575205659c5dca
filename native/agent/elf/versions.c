#include "versions.h"

#include "base/text.h"

#define HIDDEN_BIT 0x8000
/* The indexes below it stand for no version. */
#define FIRST_VERSION 2

static unsigned entry_of(const struct link_map *object, const ElfW(Sym) * symbol) {
    const uint16_t *entries = object_table(object, DT_VERSYM);
    return entries ? entries[symbol - (const ElfW(Sym) *)object_table(object, DT_SYMTAB)] : 0;
}

static const void *after(const void *entry, size_t offset) {
    return offset ? (const char *)entry + offset : NULL;
}

const char *version_of(const struct link_map *object, const ElfW(Sym) * symbol) {
    unsigned index = entry_of(object, symbol) & ~HIDDEN_BIT;
    if (index < FIRST_VERSION)
        return NULL;
    const char *strings = object_table(object, DT_STRTAB);
    for (const ElfW(Verdef) *own = object_table(object, DT_VERDEF); own;
         own = after(own, own->vd_next))
        if (own->vd_ndx == index && own->vd_aux)
            return strings + ((const ElfW(Verdaux) *)after(own, own->vd_aux))->vda_name;
    for (const ElfW(Verneed) *file = object_table(object, DT_VERNEED); file;
         file = after(file, file->vn_next))
        for (const ElfW(Vernaux) *need = after(file, file->vn_aux); need;
             need = after(need, need->vna_next))
            if ((need->vna_other & ~HIDDEN_BIT) == index)
                return strings + need->vna_name;
    return NULL;
}

bool version_is_hidden(const struct link_map *object, const ElfW(Sym) * symbol) {
    return entry_of(object, symbol) & HIDDEN_BIT;
}

bool version_satisfies(const struct link_map *object, const ElfW(Sym) * symbol,
                       const char *wanted) {
    unsigned entry = entry_of(object, symbol);
    if (!wanted)
        return !(entry & HIDDEN_BIT) || (entry & ~HIDDEN_BIT) <= FIRST_VERSION;
    const char *version = version_of(object, symbol);
    return version ? text_equal(version, wanted) : !(entry & HIDDEN_BIT);
}
