/* Symbol versions, matched as glibc's loader does. Safe wherever object.h is. */
#pragma once

#include "object.h"

/* The name of the version of a symbol that `object` defines or imports, or NULL if it has none. */
const char *version_of(const struct link_map *object, const ElfW(Sym) * symbol);

/* Whether a definition is for old programs only, as in `malloc@GLIBC_2.2.5` with a single `@`. */
bool version_is_hidden(const struct link_map *object, const ElfW(Sym) * symbol);

/* Whether a reference to that version, or with NULL to none, may bind to a definition. */
bool version_satisfies(const struct link_map *object, const ElfW(Sym) * symbol, const char *wanted);
