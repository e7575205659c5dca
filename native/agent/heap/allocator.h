/* The program's allocator: which one it is, and binding the hooks to it. */
#pragma once

#include "allocators.h"
#include "arch.h"
#include "elf/object.h"
#include "segment.h"

extern HIDDEN struct allocator {
    bool is_glibc;
    bool is_jemalloc;     /* it serves malloc, and not only its own names */
    bool is_well_known;   /* jemalloc, tcmalloc or mimalloc: its library holds nothing else */
    bool new_is_malloc;   /* operator new is the C++ runtime's */
    bool delete_is_free;  /* so is every other operator */
    bool tells_families;  /* and each has a hook */
    bool may_free_unseen; /* its library holds other code, whose calls may bypass the hooks */
    bool uses_slack;      /* the program has asked how much of a block it may really use */
    bool tells_sizes;     /* its malloc_usable_size is known to be true, and to change nothing */
    bool is_built_in;     /* one is in the executable */
    bool is_preserved;    /* its hooks are reached through a preserver */
    bool may_move;        /* malloc's blocks, which only its hooked functions are ever given */
    bool keeps_new;       /* but not those of a library's own operators */
    struct range loader;
    const struct link_map *libc;
    const struct link_map *libraries[5]; /* other than libc; ends with NULL */
    void *real[ALLOCATOR_HOOK_COUNT];
    /* An exported hook may be reached from behind a detour, so a detour has a hook of its own. */
    void *detoured[LIBC_HOOK_COUNT];
    struct range helpers[12]; /* the functions by which a built-in one gets memory for itself */
} allocator;

/* Call before any other thread exists, or through the door; then detours_install. Only the first
 * call does anything. Returns why the heap cannot be recorded, if so. */
enum cause allocator_init(void);

/* The steps of that which need detours: for the executable, and in a running process, for the
 * libraries. They return false if a function cannot be hooked. */
bool allocator_detour_executable(void);
bool allocator_detour_libraries(void);

/* Points the symbols of the functions behind the exported hooks at those hooks, for searches that
 * do not come by the agent. Returns false if they are out of reach. The first call resets `real`,
 * and then calls `after_reset` if that is not NULL. */
bool allocator_rebind_definitions(void (*after_reset)(void));

void allocator_add_library(const struct link_map *object);
bool allocator_is_linked(const char *key);
bool allocator_is_cxx_runtime(const struct link_map *object);

/* Whether the BORROWED_HOOKS that a library defines are an allocator's. */
bool allocator_lends_names(const struct link_map *object);

/* Whether a name is in the list of hooks. */
bool allocator_knows(const char *name);

/* The program's C++ new_handler, or NULL if it has none but one such as std::terminate. Safe
 * anywhere. */
const void *allocator_new_handler(void);

/* Finds the function behind an exported hook. Safe anywhere. */
void *allocator_resolve(enum hook hook);

/* Whether code or data at `address` is in one of the allocator's own libraries or helpers. */
bool allocator_owns(uintptr_t address);

static inline size_t allocator_product(size_t count, size_t size) {
    size_t result;
    return __builtin_mul_overflow(count, size, &result) ? SIZE_MAX : result;
}

/* Whether every block is sure to have glibc's header. */
static inline bool allocator_is_only_glibc(void) {
    return allocator.is_glibc && !*allocator.libraries && !allocator.is_built_in;
}

/* Whether one of glibc's blocks has a mapping to itself, which is always a fresh one. */
static inline bool glibc_is_mapped(uintptr_t block) {
    return ((const size_t *)block)[-1] & 2;
}

/* What the chunk header of one of glibc's blocks says that the program may use. */
static inline size_t glibc_usable_size(uintptr_t block) {
    enum { WORD = sizeof(size_t), FLAGS = 7 };
    size_t header = ((const size_t *)block)[-1];
    return (header & ~(size_t)FLAGS) - (glibc_is_mapped(block) ? 2 * WORD : WORD);
}

/* The hooks, as the binder sees them. Each takes as many arguments as any allocator function has
 * and passes them all on. */
typedef uintptr_t hook_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
typedef uintptr_t hook_entry(ARCH_HOOK_PARAMETERS);
#define X(name, ...) hook_entry hook_##name;
ALLOCATOR_HOOKS(X)
#undef X
#define X(name, ...) hook_entry detour_hook_##name;
LIBC_HOOKS(X)
#undef X
