/* An allocator of the program's own. STATIC_ARENA and MAPPED_ARENA never reuse memory; WRAPPER puts
 * a header before blocks from libc. */
#include "common.h"

#define ARENA_BYTES (64 << 20)

struct header {
    size_t size;
    void *base;
};

void *__libc_malloc(size_t), __libc_free(void *);

static char *take(size_t size) {
#ifdef WRAPPER
    return __libc_malloc(size);
#else
    static size_t used;
#ifdef STATIC_ARENA
    static char arena[ARENA_BYTES];
#else
    static char *arena;
    if (!arena)
        arena = map(ARENA_BYTES);
#endif
    return arena + __atomic_fetch_add(&used, size, __ATOMIC_SEQ_CST);
#endif
}

void *memalign(size_t alignment, size_t size) {
    char *base = take(size + alignment + sizeof(struct header));
    uintptr_t block = ((uintptr_t)base + sizeof(struct header) + alignment - 1) & -alignment;
    ((struct header *)block)[-1] = (struct header){size, base};
    return (void *)block;
}

void *malloc(size_t size) {
    return memalign(16, size);
}

void free(void *block) {
#ifdef WRAPPER
    if (block)
        __libc_free(((struct header *)block)[-1].base);
#endif
    (void)block;
}

void *calloc(size_t count, size_t size) {
    return memset(use(malloc(count * size)), 0, count * size);
}

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    if (old) {
        size_t before = ((struct header *)use(old))[-1].size;
        memcpy(block, old, before < size ? before : size);
        free(old);
    }
    return block;
}

void *aligned_alloc(size_t alignment, size_t size) {
    return memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = memalign(alignment, size);
    return 0;
}

void *valloc(size_t size) {
    return memalign(4096, size);
}

void *reallocarray(void *old, size_t count, size_t size) {
    return realloc(old, count * size);
}
