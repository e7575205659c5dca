/* The allocator hooks, made from the one list in allocators.h. Only names that libc defines anyway
 * are exported; see rebind.h for the rest. */
#include "allocator.h"
#include "base/text.h"
#include "heap.h"
#include "process/image.h"
#include "sampling.h"

/* A pointer left in a recycled block would hide a leak, so blocks up to this size are cleared. */
#define CLEAR_LIMIT 4096
#define MALLOCX_ZERO 0x40

typedef uintptr_t word;

ALWAYS_INLINE hook_function *real(enum hook hook) {
    void *function = PEEK(allocator.real[hook]);
    return likely(function) ? function : allocator_resolve(hook);
}

ALWAYS_INLINE bool recording(void) {
    if (likely(PEEK(image->ticket) != TICKET_OFF))
        return true;
    if (!PEEK(image->missed_calls))
        POKE(image->missed_calls, true);
    return false;
}

ALWAYS_INLINE void clear(word block, size_t size) {
    typedef uint64_t pair __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t single __attribute__((aligned(1), may_alias));
    if (size - 16 <= 32 - 16) {
        *(pair *)block = *(pair *)(block + size - 16) = (pair){0};
    } else if (size - 16 <= CLEAR_LIMIT - 16) {
        pair *last = (pair *)(block + size - 32);
        for (pair *at = (pair *)block; at < last; at += 2)
            at[0] = at[1] = (pair){0};
        last[0] = last[1] = (pair){0};
    } else if (size >= 8) { /* of a large block, only the links of glibc's free lists */
        *(single *)block = 0;
        if (size > CLEAR_LIMIT)
            ((single *)block)[1] = ((single *)block)[2] = ((single *)block)[3] = 0;
    }
}

ALWAYS_INLINE word allocated(word block, size_t size, bool raw, enum hook hook,
                             struct caller caller) {
    if (unlikely(!block))
        return 0;
    if (unlikely(PEEK(heap_mode) == HEAP_SAMPLED))
        return sampling_passes_over(size)
                   ? block
                   : sampling_put(block, size, hook, caller.ra, caller.sp, caller.fp);
    if (raw)
        clear(block, size);
    return heap_allocated(block, size, hook, caller.ra, caller.sp, caller.fp);
}

/* Only glibc says safely how much of the old block the program may have filled. */
ALWAYS_INLINE size_t filled_size(const struct move *move, enum hook hook) {
#define X(name, ...) || hook == HOOK_##name
    bool is_glibcs = (false LIBC_HOOKS(X)) && allocator.is_glibc;
#undef X
    if (!move->block)
        return 0;
    return move->taken.site && is_glibcs ? glibc_usable_size(move->block) : SIZE_MAX;
}

static size_t whole_pages(size_t size) {
    return ALIGN_UP(size, page_size);
}

static size_t text_size(word text) {
    return text ? strlen((const char *)text) + 1 : 0;
}

static size_t wide_text_size(word text) {
    size_t count = 0;
    while (text && ((const uint16_t *)text)[count++])
        ;
    return count * sizeof(uint16_t);
}

/* The area begins with its address and its size. */
static bool forget_area(const void *heap, const word *area, void *block, size_t size,
                        void *unused) {
    (void)heap, (void)block, (void)size, (void)unused;
    heap_free_all((struct range){area[0], area[0] + area[1]});
    return true;
}

static void forget_mimalloc_heap(word heap) {
    static void *cache;
    bool (*visit)(word, bool, void *, void *) = next_function(&cache, "mi_heap_visit_blocks");
    if (visit && heap)
        visit(heap, false, forget_area, NULL);
}

#define BEHIND() \
    (is_detour ? (hook_function *)PEEK(allocator.detoured[hook % LIBC_HOOK_COUNT]) : real(hook))
#define FORWARD() BEHIND()(a, b, c, d, e, f)

#define FILLED_IF(size, filled) \
    word result = FORWARD();    \
    return allocated(result, size, !(filled), hook, CALLER());
#define RAW(size) FILLED_IF(size, false)
#define FILLED(size) FILLED_IF(size, true)

/* The runtime's own `new` is needed only for the new handler and the exception. It is reached by a
 * tail call, so that what they allocate is not taken for the allocator's own; the malloc hook then
 * sees the block, if there is one after all. */
#define NEW(size)                                                                          \
    word result = real(allocator.new_is_malloc ? HOOK_malloc : hook)(size, b, c, d, e, f); \
    if (unlikely(!result) && allocator.new_is_malloc)                                      \
        return ARCH_HOOK_PASS_ON(BEHIND());                                                \
    return allocated(result, size, true, hook, CALLER());

#define OUT(size)                                          \
    word result = FORWARD();                               \
    if ((int)result == 0)                                  \
        allocated(*(word *)a, size, true, hook, CALLER()); \
    return result;

#define PATH(buffer)         \
    word result = FORWARD(); \
    return buffer ? result : allocated(result, text_size(result), false, hook, CALLER());

#define MOVE_IF(block, size, freed, raw)                                        \
    if (unlikely(PEEK(heap_mode) == HEAP_SAMPLED) && !heap_is_watched(block)) { \
        FILLED(size)                                                            \
    }                                                                           \
    struct move move = heap_move_begin(block);                                  \
    size_t filled = raw ? filled_size(&move, hook) : SIZE_MAX;                  \
    word result = FORWARD();                                                    \
    if (result && filled < (size))                                              \
        clear(result + filled, (size) - filled);                                \
    heap_move_end(&move, result, size, freed, hook, CALLER());                  \
    return result;
#define RESIZE(block, size) MOVE_IF(block, size, (size) == 0, true)
#define MOVE(block, size) MOVE_IF(block, size, false, false)
#define MOVE_OR_FREE(block, size) MOVE_IF(block, size, true, false)

#define MOVE_OUT(size)                                                               \
    struct move move = heap_move_begin(a ? *(word *)a : 0);                          \
    word result = FORWARD();                                                         \
    heap_move_end(&move, (int)result ? 0 : *(word *)a, size, false, hook, CALLER()); \
    return result;

#define STRETCH(block, size)                                               \
    struct move move = heap_move_begin(block);                             \
    word result = FORWARD();                                               \
    heap_move_end(&move, (size) ? block : 0, size, false, hook, CALLER()); \
    return result;

#define FREE(block)                                                                          \
    if (unlikely(PEEK(heap_mode) == HEAP_SAMPLED) && !heap_is_watched(block))                \
        return FORWARD();                                                                    \
    word from = is_detour && allocator.is_preserved ? f : (word)__builtin_return_address(0); \
    if (unlikely(range_has(allocator.loader, from)))                                         \
        modules_loader_freed(block);                                                         \
    if (!block || (unlikely(PEEK(heap_mode)) && heap_free_watched(block)))                   \
        return FORWARD();                                                                    \
    struct taken taken = heap_take(block);                                                   \
    word result = FORWARD();                                                                 \
    heap_freed(block, taken);                                                                \
    return result;

#define DESTROY(...)         \
    forget_mimalloc_heap(a); \
    return FORWARD();

#define SLACK(...)                        \
    if (!PEEK(allocator.uses_slack))      \
        POKE(allocator.uses_slack, true); \
    return FORWARD();

#define HOOK(function, name, detoured, shape, ...)        \
    CALLS_ALLOCATOR word function(ARCH_HOOK_PARAMETERS) { \
        ARCH_HOOK_REST(HOOK_MAY_TAKE_SIX(name))           \
        const enum hook hook = name;                      \
        const bool is_detour = detoured;                  \
        if (unlikely(!recording()))                       \
            return FORWARD();                             \
        shape(__VA_ARGS__)                                \
    }

/* These four are made under other names, and get a front below. It is measured, and known to leave
 * no stale pointer on the stack, only with 64 bits. */
#define HAS_FRONTS (UINTPTR_MAX > UINT32_MAX)
#if HAS_FRONTS
#define hook_malloc whole_malloc
#define hook_free whole_free
#define detour_hook_malloc whole_detour_malloc
#define detour_hook_free whole_detour_free
static NOINLINE hook_entry whole_malloc, whole_free, whole_detour_malloc, whole_detour_free;
#endif

#define X(name, ...) HOOK(hook_##name, HOOK_##name, false, __VA_ARGS__)
ALLOCATOR_HOOKS(X)
#undef X

#define X(name, ...) HOOK(detour_hook_##name, HOOK_##name, true, __VA_ARGS__)
LIBC_HOOKS(X)
#undef X

#if HAS_FRONTS
#undef hook_malloc
#undef hook_free
#undef detour_hook_malloc
#undef detour_hook_free

/* In a sampled heap, nearly every call goes straight on, with no frame. But the agent's frame is
 * how an allocator's calls to itself and to mmap are known, and only glibc's malloc makes none. */
#define FRONT(function, whole, behind, is_passed_over) \
    word function(ARCH_HOOK_PARAMETERS) {              \
        if (PEEK(heap_mode) == HEAP_SAMPLED) {         \
            hook_function *next = PEEK(behind);        \
            if (likely(next && (is_passed_over)))      \
                return ARCH_HOOK_PASS_ON(next);        \
        }                                              \
        return ARCH_HOOK_PASS_ON(whole);               \
    }
#define IS_SPARED allocator.is_glibc &&sampling_will_pass_over(a)

FRONT(hook_malloc, whole_malloc, allocator.real[HOOK_malloc], IS_SPARED)
FRONT(hook_free, whole_free, allocator.real[HOOK_free], !heap_is_watched(a))
FRONT(detour_hook_malloc, whole_detour_malloc, allocator.detoured[HOOK_malloc], IS_SPARED)
FRONT(detour_hook_free, whole_detour_free, allocator.detoured[HOOK_free], !heap_is_watched(a))
#endif

#define X(name, ...) EXPORT hook_entry name __attribute__((alias("hook_" #name)));
LIBC_HOOKS(X)
