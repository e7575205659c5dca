#include "allocator.h"

#include "base/startup.h"
#include "base/sys.h"
#include "base/text.h"
#include "elf/poke.h"
#include "elf/rebind.h"
#include "unknown.h"

#define LARGEST_FAMILY (ALLOCATOR_HOOK_COUNT - HOOK_mi_malloc)
#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"

struct allocator allocator;
static const void *(*get_new_handler)(void);

/* A family is bound as a whole or not at all: half of one would make false leaks. */
struct family {
    size_t count;
    struct rebinding members[LARGEST_FAMILY];
};

/* A library that is loaded later binds to our reallocarray, even where libc has none and it brings
 * its own. An overflow is left to realloc to refuse. */
static void *own_reallocarray(void *block, size_t count, size_t size) {
    struct definition own = definition_before_agent("realloc");
    void *(*resize)(void *, size_t) =
        own.object ? definition_address(own) : allocator_resolve(HOOK_realloc);
    return resize(block, allocator_product(count, size));
}

void *allocator_resolve(enum hook hook) {
    if (hook == HOOK_reallocarray && !next_function(&allocator.real[hook], "reallocarray"))
        POKE(allocator.real[hook], (void *)own_reallocarray);
    switch (hook) {
#define X(name, ...)  \
    case HOOK_##name: \
        return next_function(&allocator.real[hook], #name);
        LIBC_HOOKS(X)
#undef X
    default:
        return NULL;
    }
}

bool allocator_owns(uintptr_t address) {
    for (const struct link_map **library = allocator.libraries; *library; library++)
        if (range_has(object_range(*library), address))
            return true;
    for (size_t i = 0; i < COUNT_OF(allocator.helpers); i++)
        if (range_has(allocator.helpers[i], address))
            return true;
    return false;
}

void allocator_add_library(const struct link_map *object) {
    size_t i = 0;
    while (allocator.libraries[i] && allocator.libraries[i] != object)
        i++;
    if (object && object != allocator.libc && i + 1 < COUNT_OF(allocator.libraries))
        allocator.libraries[i] = object;
}

bool allocator_is_cxx_runtime(const struct link_map *object) {
    return object_lookup(object, "_ZSt15set_new_handlerPFvvE");
}

bool allocator_lends_names(const struct link_map *object) {
    return object_lookup(object, "tc_malloc") || object_lookup(object, "mi_malloc");
}

const void *allocator_new_handler(void) {
    const void *(*get)(void) = PEEK(get_new_handler);
    const void *handler = get ? get() : NULL;
    const struct link_map *object = handler ? object_at((uintptr_t)handler) : NULL;
    bool is_runtimes = object && object != object_first() &&
                       (object == allocator.libc || object == object_at((uintptr_t)get));
    return is_runtimes ? NULL : handler;
}

static bool defined_before_agent(const char *name) {
    return definition_before_agent(name).object;
}

static bool is_detoured(enum hook hook) {
    return hook >= (enum hook)LIBC_HOOK_COUNT && allocator.is_built_in && allocator.real[hook];
}

static void add_member(struct family *family, enum hook hook, const char *name, void *function) {
    struct definition definition = definition_after_agent(name);
    if (!definition.object || defined_before_agent(name) || is_detoured(hook))
        return;
    /* glibc's free_sized only calls free, and binding it would cost every exec. */
    bool is_libcs = definition.object == allocator.libc;
    if (is_libcs && hook >= (enum hook)LIBC_HOOK_COUNT && hook < HOOK__Znwm && !LIBC_IS_MUSL)
        return;
    if (hook >= HOOK_cfree && !allocator_lends_names(definition.object))
        return;
    allocator.real[hook] = definition_address(definition);
    if (!HOOK_IS_TOOL(hook))
        family->members[family->count++] =
            (struct rebinding){name, function, definition, allocator.real[hook]};
}

#define ADD_MEMBER(name, ...) add_member(&family, HOOK_##name, SYMBOL_OF(name), hook_##name);
#define ADD_PREFIXED(name, ...) add_member(&family, HOOK_##name, "je_" #name, hook_##name);

static bool bind(struct family *family) {
    size_t count = family->count;
    family->count = 0;
    return !count ||
           (rebind_symbols(family->members, count) && rebind_references(family->members, count));
}

static bool is_vendors(const struct link_map *object) {
    return object && text_contains(text_basename(object->l_name), "malloc") &&
           (allocator_lends_names(object) || object_lookup(object, "mallocx"));
}

/* The aligned operators call only each other, and so do the plain ones. */
static bool is_aligned_operator(const char *name) {
    return text_contains(name, "align_val_t");
}

/* The runtime's operators call malloc and free, or operators that the program replaced, so the
 * hooks further down see every block. Its `new` is hooked only to learn the exact size and save a
 * frame, which is safe when no operator of the same sort is replaced. Its `delete` is hooked only
 * to tell it from free, and only if none at all is. */
static bool bind_operators(void) {
    struct family family;
    family.count = 0;
    NEW_HOOKS(ADD_MEMBER)
    size_t news = family.count, kept = 0;
    DELETE_HOOKS(ADD_MEMBER)

    bool replaced[2] = {allocator.detoured[HOOK_malloc] != NULL, false}; /* plain, aligned */
#define X(name, ...) replaced[is_aligned_operator(#name)] |= defined_before_agent(SYMBOL_OF(name));
    NEW_HOOKS(X)
    DELETE_HOOKS(X)
#undef X
    bool foreign[LARGEST_FAMILY], needed = false;
    for (size_t i = 0; i < family.count; i++) {
        foreign[i] = !allocator_is_cxx_runtime(family.members[i].definition.object);
        if (foreign[i]) {
            allocator_add_library(family.members[i].definition.object);
            allocator.keeps_new |= !is_vendors(family.members[i].definition.object);
            needed = replaced[is_aligned_operator(family.members[i].name)] = true;
        }
    }
    bool is_whole = !replaced[0] && !replaced[1] && !allocator.is_built_in;
    for (size_t i = 0; i < family.count; i++)
        if (foreign[i] || is_whole ||
            (i < news && !replaced[is_aligned_operator(family.members[i].name)]))
            family.members[kept++] = family.members[i];
    allocator.new_is_malloc = !replaced[0];
    allocator.delete_is_free = is_whole;
    family.count = kept;
    bool is_bound = bind(&family);
    allocator.tells_families = is_whole && is_bound;
    return is_bound || !needed;
}

bool allocator_is_linked(const char *key) {
    const struct link_map *object = definition_after_agent(key).object;
    allocator_add_library(object);
    /* Under any other name, it is a larger library with the allocator built in. */
    allocator.is_well_known |= object && text_contains(text_basename(object->l_name), "malloc");
    return object;
}

static bool bind_extensions(void) {
    struct family family;
    family.count = 0;
    bool bound = true;
    C23_HOOKS(ADD_MEMBER)
    if (allocator_is_linked("mallocx")) {
        JEMALLOC_HOOKS(ADD_MEMBER)
    }
    if (allocator_is_linked("je_malloc")) {
        PREFIXED_HOOKS(ADD_MEMBER)
        if (!allocator.real[HOOK_mallocx]) {
            JEMALLOC_HOOKS(ADD_PREFIXED)
        }
    }
    if (allocator_is_linked("tc_malloc")) {
        TCMALLOC_HOOKS(ADD_MEMBER)
    }
    bound &= bind(&family);
    if (allocator_is_linked("mi_malloc")) {
        MIMALLOC_HOOKS(ADD_MEMBER)
    }
    if (allocator.real[HOOK_tc_malloc] || allocator.real[HOOK_mi_malloc]) {
        BORROWED_HOOKS(ADD_MEMBER)
    }
    return bind(&family) && bound;
}

/* A library's search for the next definition begins behind the agent. dlsym itself cannot have a
 * hook, since an ifunc resolver may call it before the agent is relocated. */
static bool may_look_behind(void) {
    const struct link_map *object = object_next(object_agent());
    while (object && (object == allocator.libc ||
                      !(object_imports(object, "dlsym") || object_imports(object, "dlvsym"))))
        object = object_next(object);
    return object;
}

static bool bind_libraries(void) {
    allocator_resolve(HOOK_malloc);
    if (!allocator.detoured[HOOK_malloc] && may_look_behind())
        allocator_rebind_definitions(NULL);
    bool has_operators = definition_after_agent(SYMBOL_OF(_Znwm)).object;
    return bind_extensions() && (!has_operators || bind_operators());
}

static bool is_in_environment(const char *prefix) {
    char **variable = startup.envp;
    while (variable && *variable && !text_after(*variable, prefix))
        variable++;
    return variable && *variable;
}

/* Its log names the caller of each function, which would be a hook. Until glibc 2.34 it needed no
 * library but libc. */
static bool may_use_mtrace(const struct link_map *provider) {
    bool is_debug = provider && text_after(text_basename(provider->l_name), "libc_malloc_debug.so");
    const struct link_map *object = object_first();
    if (!is_debug && !is_in_environment("MALLOC_TRACE="))
        return false;
    while (object && !object_imports(object, "mtrace"))
        object = object_next(object);
    return object && (is_debug || definition_after_agent("__malloc_hook").object);
}

static enum cause hook_allocator(void) {
    const struct link_map *provider = definition_after_agent("malloc").object;
    allocator.libc = definition_after_agent(LIBC_MARK).object;
    const struct link_map *loader = definition_after_agent("__tls_get_addr").object;
    if (loader)
        allocator.loader = object_range(loader);

    const char *sanitizer = "__sanitizer_get_allocated_size";
    if (defined_before_agent(sanitizer) || object_lookup(provider, sanitizer))
        return CAUSE_SANITIZER;
    if (may_use_mtrace(provider))
        return CAUSE_MTRACE;
    struct definition getter = definition_before_agent(GET_NEW_HANDLER);
    get_new_handler =
        definition_address(getter.object ? getter : definition_after_agent(GET_NEW_HANDLER));
    allocator_add_library(provider);
    bool hooked = allocator_detour_executable() &&
                  (pokes_are_listed() ? allocator_detour_libraries() : bind_libraries());
    bool is_libcs = provider == allocator.libc && !defined_before_agent("malloc");
    allocator.is_glibc = is_libcs && !LIBC_IS_MUSL;
    allocator.may_move = allocator.libc && !defined_before_agent("malloc") &&
                         !allocator.detoured[HOOK_malloc] && (is_libcs || is_vendors(provider));
    allocator.tells_sizes = (allocator.is_well_known || is_libcs) && !allocator.is_built_in &&
                            !defined_before_agent("realloc") &&
                            definition_after_agent("realloc").object == provider &&
                            definition_after_agent("malloc_usable_size").object == provider;
    allocator.is_jemalloc =
        defined_before_agent("malloc")
            ? allocator.is_built_in && allocator.real[HOOK_mallctl] && !allocator.real[HOOK_je_free]
            : provider && object_lookup(provider, "mallctl");
    if (hooked)
        unknown_check_libraries();
    allocator.may_free_unseen =
        allocator.is_built_in || (*allocator.libraries && !allocator.is_well_known);
    return hooked ? CAUSE_NONE : CAUSE_CANNOT_HOOK;
}

enum cause allocator_init(void) {
    static bool tried;
    static enum cause cause;
    if (!tried)
        cause = hook_allocator();
    tried = true;
    return cause;
}

/* Each hook has its function first, since the symbols will no longer say. */
bool allocator_rebind_definitions(void (*after_reset)(void)) {
    static struct lock lock;
    static bool is_done;
    if (LOAD(is_done) || !lock_take(&lock, SECOND_NS))
        return LOAD(is_done);
    struct family family;
    family.count = 0;
    if (!is_done) {
        LIBC_HOOKS(ADD_MEMBER)
        STORE(is_done, rebind_symbols(family.members, family.count));
        if (after_reset)
            after_reset();
    }
    lock_release(&lock);
    return is_done;
}

/* AddressSanitizer refuses to start unless it is the first library. This is its own way to say that
 * another may come first. */
EXPORT const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
