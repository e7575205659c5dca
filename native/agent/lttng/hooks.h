/* What the parts of this folder are given, once, to hook LTTng's libraries with. */
#pragma once

#include "elf/object.h"

struct libraries {
    const struct link_map *main, *tracepoints, *common;
};

/* NULL if the library does not define it. */
static inline void *function_of(const struct link_map *library, const char *name) {
    ElfW(Sym) *symbol = library ? object_lookup(library, name) : NULL;
    return symbol ? definition_address((struct definition){library, symbol}) : NULL;
}
