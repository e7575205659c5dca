/* The program's allocator: which one it is, and binding the hooks to it. */
#pragma once

#include "allocators.h"
#include "elf/object.h"
#include "segment.h"

extern struct allocator {
    bool is_glibc;
    bool is_well_known;   /* jemalloc, tcmalloc or mimalloc: its library holds nothing else */
    bool new_is_malloc;   /* operator new is the C++ runtime's */
    bool may_free_unseen; /* its library holds other code, whose calls may bypass the hooks */
    bool uses_slack;      /* the program has asked how much of a block it may really use */
    struct range loader;
    const struct link_map *libc;
    const struct link_map *libraries[5]; /* other than libc; ends with NULL */
    void *real[HOOK_COUNT];
} allocator;

/* Call once, before any other thread exists. Returns why the heap cannot be recorded, if so. */
enum cause allocator_init(void);

/* Finds the function behind an exported hook. Safe anywhere. */
void *allocator_resolve(enum hook hook);

/* Whether code or data at `address` is in one of the allocator's own libraries. */
bool allocator_owns(uintptr_t address);

/* What the chunk header of one of glibc's blocks says that the program may use. */
static inline size_t glibc_usable_size(uintptr_t block) {
    enum { WORD = sizeof(size_t), IS_MAPPED = 2, FLAGS = 7 };
    size_t header = ((const size_t *)block)[-1];
    return (header & ~(size_t)FLAGS) - (header & IS_MAPPED ? 2 * WORD : WORD);
}

/* The hooks, as the binder sees them. Each takes as many arguments as any allocator function has
 * and passes them all on. */
typedef uintptr_t hook_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
#define X(name, ...) hook_function hook_##name;
ALLOCATOR_HOOKS(X)
#undef X
