/* Which functions without a hook are taken from an allocator's library. The objects that are loaded
 * say so in their imports. For those still to come, and for dlsym, each such function becomes an
 * ifunc, whose resolver the loader calls. */
#include "allocator.h"
#include "base/text.h"
#include "elf/poke.h"
#include "elf/rebind.h"
#include "unknown.h"

/* A resolver is not told which symbol it is asked for, so each needs one of its own. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define RESOLVERS(X) EIGHT(X, 0) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05)
#define RESOLVER_COUNT 060

static struct watched {
    const char *name;
    void *real;
} watched[RESOLVER_COUNT] SPARSE;
static size_t watched_count;

static NOINLINE void *resolve(size_t index) {
    unknown_note(UNKNOWN_FUNCTION, watched[index].name);
    return watched[index].real;
}

#define X(index)                         \
    static void *resolve_##index(void) { \
        return resolve(index);           \
    }
RESOLVERS(X)
#undef X

static void *resolver_for(size_t index) {
    switch (index) {
#define X(index) \
    case index:  \
        return resolve_##index;
        RESOLVERS(X)
#undef X
    default:
        return NULL;
    }
}

static void watch(const char *name, struct definition definition) {
    void *resolver = resolver_for(watched_count);
    if (resolver && !LIBC_IS_MUSL && !pokes_are_listed()) {
        watched[watched_count] = (struct watched){name, definition_address(definition)};
        rebind_through_resolver(definition, watched[watched_count++].real, resolver);
    }
}

/* Under any other name, a library may hold much besides an allocator. */
static bool is_only_allocator(const struct link_map *object) {
    const char *name = text_basename(object->l_name);
    return text_after(name, "lib") && text_contains(name, "malloc");
}

static bool is_well_known(const struct link_map *library) {
    return allocator_lends_names(library) || object_lookup(library, "mallocx") ||
           object_lookup(library, "je_malloc");
}

static bool may_touch_blocks(const struct link_map *library, const char *name) {
    if (text_after(name, "mi_") || text_after(name, "tc_"))
        return object_lookup(library, *name == 'm' ? "mi_malloc" : "tc_malloc");
    if (text_after(name, "je_") && text_contains(name, "allocx"))
        return object_lookup(library, "je_malloc");
    if (!is_only_allocator(library))
        return false;
    if (text_matches("_Z[nd][wla]*", name) || text_after(name, "__size_returning_new"))
        return true;
    if (text_after(name, "_Z") && is_well_known(library)) /* tcmalloc's classes */
        return false;
    return (text_contains(name, "alloc") || text_contains(name, "free") ||
            text_contains(name, "memalign")) &&
           !(allocator.libc && object_lookup(allocator.libc, name)); /* as malloc_trim */
}

/* One allocator's library may stand on another, as TBB's proxy does. */
static bool is_imported(const char *name) {
    const struct link_map *object = object_first();
    while (object && (object == object_agent() || !object_imports(object, name) ||
                      (object != object_first() && is_only_allocator(object))))
        object = object->l_next;
    return object;
}

static void check_library(const struct link_map *library) {
    ElfW(Sym) *symbols = object_table(library, DT_SYMTAB);
    const char *strings = object_table(library, DT_STRTAB);
    struct range agent = object_range(object_agent());
    bool is_alone = allocator.libc && !*allocator.libraries && !allocator.is_built_in;
    for (size_t i = 1, count = object_symbol_count(library); i < count; i++) {
        const char *name = strings + symbols[i].st_name;
        unsigned type = ELF64_ST_TYPE(symbols[i].st_info);
        if (symbols[i].st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC) ||
            range_has(agent, library->l_addr + symbols[i].st_value) ||
            !may_touch_blocks(library, name) || !unknown_is_strange(name))
            continue;
        if (is_imported(name))
            unknown_note(is_alone ? UNKNOWN_ALLOCATOR : UNKNOWN_FUNCTION, name);
        else if (type == STT_FUNC && is_well_known(library) &&
                 !definition_before_agent(name).object &&
                 definition_after_agent(name).object == library)
            watch(name, (struct definition){library, &symbols[i]});
    }
}

static bool is_hooked(const struct link_map *object) {
    const struct link_map **library = allocator.libraries;
    while (*library && *library != object)
        library++;
    return *library;
}

void unknown_check_libraries(void) {
    for (const struct link_map *object = object_first(); (object = object->l_next);)
        if (is_hooked(object) || is_only_allocator(object))
            check_library(object);
}
