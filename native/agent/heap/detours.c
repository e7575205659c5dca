/* Hooking the allocators that symbols do not lead to: one that is in the executable, and any in a
 * process that has been running, and may have kept a pointer to `free` anywhere. */
#include "allocator.h"
#include "arch/stubs.h"
#include "base/text.h"
#include "elf/detour.h"
#include "elf/symtab.h"
#include "image/channel.h"
#include "instruction.h"
#include "unknown.h"

#define NAME_SLOTS 1024
#define LONGEST_NAME 48

/* Each family begins with this member, and lasts until the next. */
static const uint16_t families[] = {HOOK_malloc,    HOOK__Znwm,          HOOK_mallocx,
                                    HOOK_je_malloc, HOOK_tc_malloc,      HOOK_mi_malloc,
                                    HOOK_cfree,     ALLOCATOR_HOOK_COUNT};

/* One string and a switch, since a table of pointers would cost every exec its relocations. */
#define X(name, ...) SYMBOL_OF(name) "\0"
static const char names[] = ALLOCATOR_HOOKS(X);
#undef X

struct function {
    const char *name;
    const struct link_map *object; /* NULL if it was not found */
    struct range code;
};

struct search {
    struct function functions[ALLOCATOR_HOOK_COUNT];
    uint16_t by_name[NAME_SLOTS]; /* a hook, plus 1 */
    bool by_start[NAME_SLOTS];    /* whether any name starts so. Few of a large program's do */
    size_t helper_count;
};

bool allocator_knows(const char *name) {
    const char *known = names;
    while (*known && !text_equal(known, name))
        known += strlen(known) + 1;
    return *known;
}

static hook_entry *hook_for(enum hook hook) {
    switch (hook) {
#define X(name, ...)  \
    case HOOK_##name: \
        return detour_hook_##name;
        LIBC_HOOKS(X)
#undef X
#define X(name, ...)  \
    case HOOK_##name: \
        return hook_##name;
        C23_HOOKS(X)
        NEW_HOOKS(X)
        DELETE_HOOKS(X)
        JEMALLOC_HOOKS(X)
        PREFIXED_HOOKS(X)
        TCMALLOC_HOOKS(X)
        MIMALLOC_HOOKS(X)
        BORROWED_HOOKS(X)
#undef X
    default:
        return NULL;
    }
}

static bool returns_nothing(enum hook hook) {
#define X(name, shape, ...) || (hook == HOOK_##name && text_equal(#shape, "FREE"))
    return false LIBC_HOOKS(X) C23_HOOKS(X) DELETE_HOOKS(X);
#undef X
}

static uint16_t *slot_for(struct search *search, const char *name) {
    size_t length = 0;
    while (length < LONGEST_NAME && name[length])
        length++;
    for (size_t index = hash_bytes(1, name, length);; index++) {
        uint16_t *slot = &search->by_name[index % NAME_SLOTS];
        if (!*slot || text_equal(search->functions[*slot - 1].name, name))
            return slot;
    }
}

static size_t start_of(const char *name) {
    const uint8_t *bytes = (const uint8_t *)name;
    return bytes[0] && bytes[1] ? (bytes[0] * 961u + bytes[1] * 31u + bytes[2]) % NAME_SLOTS : 0;
}

static void search_init(struct search *search) {
    memset(search, 0, sizeof *search);
    const char *name = names;
    for (unsigned hook = 0; hook < ALLOCATOR_HOOK_COUNT; hook++, name += strlen(name) + 1) {
        search->functions[hook].name = name;
        *slot_for(search, name) = hook + 1;
        search->by_start[start_of(name)] = true;
    }
    search->by_start[start_of("_rjem_")] = true;
}

static void take_definition(struct function *function, struct definition definition) {
    uintptr_t begin = (uintptr_t)definition_address(definition);
    if (definition.object) {
        bool is_plain = ELF64_ST_TYPE(definition.symbol->st_info) == STT_FUNC;
        function->object = definition.object;
        function->code = (struct range){begin, begin + (is_plain ? definition.symbol->st_size : 0)};
    }
}

/* The hook for a name, or -1. Rust gives jemalloc's functions the prefix `_rjem_`. */
static int hook_named(struct search *search, const char *name) {
    const char *rest = text_after(name, "_rjem_");
    if (!rest && !(rest = text_after(name, "je_")))
        return *slot_for(search, name) - 1;
    int plain = *slot_for(search, rest) - 1;
    if (plain >= HOOK_mallocx && plain < HOOK_je_malloc)
        return plain;
    char usual[LONGEST_NAME];
    struct text text = {usual, sizeof usual, 0};
    text_add(&text, "je_");
    text_add(&text, rest);
    return *slot_for(search, usual) - 1;
}

static bool is_for_itself(const char *name) {
    if (text_after(name, "_Z")) /* tcmalloc's */
        return text_after(name, "_ZN15MallocExtension8Register") ||
               text_contains(name, "SysAllocator5Alloc");
    return text_contains(name, "pages_map") || text_contains(name, "unix_mmap") ||
           text_after(name, "_mi_prim_alloc");
}

static void take_symbol(const struct symtab_function *function, void *context) {
    const char *name = function->name;
    struct search *search = context;
    int hook = search->by_start[start_of(name)] ? hook_named(search, name) : -1;
    if (hook >= 0 && !search->functions[hook].object) {
        search->functions[hook].object = object_first();
        search->functions[hook].code = function->code;
    }
}

static void take_helper(const struct symtab_function *function, void *context) {
    struct search *search = context;
    if (search->helper_count < COUNT_OF(allocator.helpers) && is_for_itself(function->name))
        allocator.helpers[search->helper_count++] = function->code;
}

/* One that is too short for a detour needs none if it only jumps to a function that is hooked. */
static bool only_passes_on(const struct search *search, struct range code) {
    struct instruction first;
    if (!instruction_decode((const uint8_t *)code.begin, code.end - code.begin, code.begin, &first))
        return false;
    for (unsigned hook = 0; first.flow == FLOW_JUMP && hook < ALLOCATOR_HOOK_COUNT; hook++)
        if (search->functions[hook].code.begin == first.target)
            return true;
    return false;
}

/* Of several names for one function, the first in the list stands for all. */
static bool add_detours(const struct search *search, unsigned first, unsigned end) {
    for (enum hook hook = first; hook < end; hook++) {
        const struct function *function = &search->functions[hook];
        void **real =
            hook < (enum hook)LIBC_HOOK_COUNT ? &allocator.detoured[hook] : &allocator.real[hook];
        if (!function->object || *real || detour_exists(function->code.begin))
            continue;
        if (HOOK_IS_TOOL(hook)) {
            *real = (void *)function->code.begin;
            continue;
        }
        const void *preserver = !allocator.is_preserved ? NULL
                                : returns_nothing(hook) ? arch_preserve_all
                                                        : arch_preserve_but_result;
        *real = detour_add(function->object, function->code, hook_for(hook), preserver);
        if (!*real && !only_passes_on(search, function->code))
            return false;
    }
    return true;
}

/* Reading its symbols at every exec would cost too much. Every allocator gets memory somehow. */
static bool may_have_allocator(void) {
    const struct link_map *executable = object_first();
    if (definition_before_agent("malloc").object || definition_before_agent("free").object ||
        object_imports(executable, "madvise"))
        return true;
    return !object_imports(executable, "malloc") &&
           (object_imports(executable, "mmap") || object_imports(executable, "sbrk"));
}

/* The linker may have dropped every function that the program does not call, as it does for Rust.
 * So a family is known by any of the members that nothing else would be named after. */
static bool is_built_in(const struct function *found, enum hook family) {
    switch (family) {
    case HOOK_mallocx:
        return found[HOOK_mallocx].object || found[HOOK_rallocx].object ||
               found[HOOK_dallocx].object ||
               (found[HOOK_malloc].object && found[HOOK_mallctl].object) ||
               is_built_in(found, HOOK_je_malloc);
    case HOOK_je_malloc:
        return found[HOOK_je_malloc].object || found[HOOK_je_calloc].object ||
               found[HOOK_je_free].object;
    case HOOK_mi_malloc:
        for (enum hook hook = HOOK_mi_malloc; hook < HOOK_mi_usable_size; hook++)
            if (found[hook].object && text_contains(found[hook].name, "alloc"))
                return hook == HOOK_mi_malloc || found[HOOK_mi_free].object;
        return false;
    case HOOK_cfree:
        return found[HOOK_malloc].object &&
               (is_built_in(found, HOOK_tc_malloc) || is_built_in(found, HOOK_mi_malloc));
    default:
        return found[family].object;
    }
}

static NOINLINE bool detour_what_is_built_in(void) {
    static struct search search SPARSE;
    const struct function *found = search.functions;
    search_init(&search);
    for (unsigned hook = 0; hook < ALLOCATOR_HOOK_COUNT; hook++)
        take_definition(&search.functions[hook], definition_before_agent(found[hook].name));
    bool has_symbols = symtab_each_function(take_symbol, &search);

    bool has_malloc = found[HOOK_malloc].object && found[HOOK_free].object;
    if (!has_malloc &&
        (definition_before_agent("malloc").object || definition_before_agent("free").object))
        return false;
    bool is_well_known = is_built_in(found, HOOK_mallocx) || is_built_in(found, HOOK_tc_malloc) ||
                         is_built_in(found, HOOK_mi_malloc);
    allocator.is_well_known |= is_well_known;
    allocator.is_built_in = has_malloc || is_well_known;
    allocator.is_preserved = has_malloc && !is_well_known;
    if (is_well_known)
        symtab_each_function(take_helper, &search);
    if (has_malloc && !has_symbols) /* it may hand out blocks under names that cannot be seen */
        channel_blind = CAUSE_STRIPPED_MALLOC;
    bool hooked = true;
    for (size_t i = 0; i + 1 < COUNT_OF(families); i++)
        if (families[i] <= HOOK__Znwm ? has_malloc : is_built_in(found, families[i]))
            hooked = hooked && add_detours(&search, families[i], families[i + 1]);
    if (is_built_in(found, HOOK_mi_malloc))
        unknown_check_executable("mi_");
    if (is_built_in(found, HOOK_tc_malloc))
        unknown_check_executable("tc_");
    return hooked;
}

bool allocator_detour_executable(void) {
    return !may_have_allocator() || detour_what_is_built_in();
}

bool allocator_detour_libraries(void) {
    static struct search search SPARSE;
    search_init(&search);
    for (unsigned hook = 0; hook < ALLOCATOR_HOOK_COUNT; hook++) {
        struct function *function = &search.functions[hook];
        struct definition definition = definition_after_agent(function->name);
        bool is_operator = hook >= HOOK__Znwm && hook < HOOK_mallocx;
        /* A preloaded agent comes before libc's names, and the runtime's operators call malloc. */
        if (!definition.object || definition_before_agent(function->name).object ||
            (hook < LIBC_HOOK_COUNT && !agent_came_late) ||
            (is_operator && allocator_is_cxx_runtime(definition.object)) ||
            (hook >= HOOK_cfree && !allocator_lends_names(definition.object)))
            continue;
        take_definition(function, definition);
        if (is_operator)
            allocator_add_library(definition.object);
    }
    bool hooked = true;
    for (size_t i = 0; i + 1 < COUNT_OF(families); i++)
        if (families[i] <= HOOK__Znwm || families[i] == HOOK_cfree ||
            allocator_is_linked(search.functions[families[i]].name))
            hooked = hooked && add_detours(&search, families[i], families[i + 1]);
    return hooked;
}
