#include "pymalloc.h"

#include "allocator.h"
#include "base/deep.h"
#include "heap.h"
#include "sampling.h"
#include "sites.h"
#include "unknown.h"

#define LARGEST_SMALL 512

enum domain { DOMAIN_MEMORY = 1, DOMAIN_OBJECTS };

/* PyMemAllocatorEx. The hooks leave `context` as it is, so a call may meet any mix of old and new.
 */
struct functions {
    void *context;
    uintptr_t (*malloc)(void *context, size_t size);
    uintptr_t (*calloc)(void *context, size_t count, size_t size);
    uintptr_t (*realloc)(void *context, uintptr_t block, size_t size);
    void (*free)(void *context, uintptr_t block);
};

typedef void accessor(int domain, struct functions *functions);

static struct functions real; /* of both domains */
static uint32_t settled_load; /* that of the interpreter, or 0 */
static bool is_hooked[DOMAIN_OBJECTS + 1];

ALWAYS_INLINE bool is_to_record(size_t size) {
    return likely(size - 1 < LARGEST_SMALL && PEEK(image->ticket) != TICKET_OFF);
}

ALWAYS_INLINE bool is_sampled(void) {
    return unlikely(PEEK(heap_mode) == HEAP_SAMPLED);
}

/* What malloc has made for it goes back through the hook on free. */
ALWAYS_INLINE bool is_its_own(uintptr_t address) {
    uintptr_t start = arch_data_address(address);
    const struct region *region = blocks_region(start);
    const uint32_t *slot = region ? blocks_common_slot(region, start) : NULL;
    struct block block;
    if (likely(slot && blocks_is_live(*slot)))
        return site_is_pymallocs(*slot >> SITE_SHIFT);
    return blocks_starting_at(start, &block) && site_is_pymallocs(blocks_site(&block));
}

ALWAYS_INLINE uintptr_t allocated(uintptr_t block, size_t size, bool is_raw, enum hook hook,
                                  struct caller caller) {
    if (unlikely(!block) || (is_sampled() && sampling_passes_over(size)))
        return block;
    if (is_sampled())
        return sampling_put(block, size, hook, caller.ra, caller.sp, caller.fp);
    return (is_raw ? heap_allocated_raw : heap_allocated)(block, size, hook, caller.ra, caller.sp,
                                                          caller.fp);
}

/* A frame of one of these shows that an arena, and what lists it, is the allocator's own. */
CALLS_ALLOCATOR static NOINLINE uintptr_t real_malloc(void *context, size_t size) {
    uintptr_t block = real.malloc(context, size);
    SIGNAL_FENCE();
    return block;
}

CALLS_ALLOCATOR static NOINLINE uintptr_t real_calloc(void *context, size_t count, size_t size) {
    uintptr_t block = real.calloc(context, count, size);
    SIGNAL_FENCE();
    return block;
}

CALLS_ALLOCATOR static NOINLINE uintptr_t real_realloc(void *context, uintptr_t old, size_t size) {
    uintptr_t block = real.realloc(context, old, size);
    SIGNAL_FENCE();
    return block;
}

CALLS_ALLOCATOR static NOINLINE void free_own(void *context, uintptr_t block) {
    uint32_t tag = blocks_take_common(arch_data_address(block));
    struct taken taken = tag ? blocks_taken_common(tag) : blocks_take(arch_data_address(block));
    real.free(context, block);
    heap_freed(block, taken);
}

static void hook_any_free(void *context, uintptr_t block) {
    if (is_sampled() && heap_is_watched(block))
        sampling_freed(block, sampling_take(block));
    if (!is_sampled() && is_its_own(block))
        free_own(context, block);
    else
        real.free(context, block);
}

/* The old block may be malloc's, whose hook has then recorded the new one. With the debugging
 * allocator, that begins earlier. */
static uintptr_t resize_another(void *context, uintptr_t old, size_t size, enum hook hook,
                                struct caller caller) {
    struct block known;
    uintptr_t block = real.realloc(context, old, size);
    if (block && is_to_record(size) && !blocks_find(arch_data_address(block), &known))
        allocated(block, size, false, hook, caller);
    return block;
}

static uintptr_t resize(void *context, uintptr_t old, size_t size, enum hook hook,
                        struct caller caller) {
    if (!old && is_to_record(size))
        return allocated(real_realloc(context, 0, size), size, true, hook, caller);
    if (!old || PEEK(image->ticket) == TICKET_OFF || !(is_sampled() || is_its_own(old)))
        return resize_another(context, old, size, hook, caller);
    struct move move = heap_move_begin(old, hook, caller.ra, caller.sp);
    bool is_small = is_to_record(size);
    uintptr_t block =
        is_small ? real_realloc(context, old, size) : real.realloc(context, old, size);
    heap_move_end(&move, is_small ? block : 0, is_small ? size : 0, block, hook, caller);
    return block;
}

#define HOOKS(name, hook)                                                                         \
    static uintptr_t name##_malloc(void *context, size_t size) {                                  \
        if (!is_to_record(size))                                                                  \
            return real.malloc(context, size);                                                    \
        return allocated(real_malloc(context, size), size, true, hook, CALLER());                 \
    }                                                                                             \
    static uintptr_t name##_calloc(void *context, size_t count, size_t size) {                    \
        if (!is_to_record(allocator_product(count, size)))                                        \
            return real.calloc(context, count, size);                                             \
        return allocated(real_calloc(context, count, size), count * size, false, hook, CALLER()); \
    }                                                                                             \
    static uintptr_t name##_realloc(void *context, uintptr_t old, size_t size) {                  \
        return resize(context, old, size, hook, CALLER());                                        \
    }
HOOKS(memory, HOOK_PyMem_Malloc)
HOOKS(objects, HOOK_PyObject_Malloc)

static const struct functions hooks[] = {
    [DOMAIN_MEMORY] = {NULL, memory_malloc, memory_calloc, memory_realloc, hook_any_free},
    [DOMAIN_OBJECTS] = {NULL, objects_malloc, objects_calloc, objects_realloc, hook_any_free},
};

/* Hooks that something else has come in front of must stay. */
static void replace(const struct interpreter *interpreter, bool with_hooks) {
    accessor *get = (accessor *)interpreter_symbol(interpreter, "PyMem_GetAllocator");
    accessor *set = (accessor *)interpreter_symbol(interpreter, "PyMem_SetAllocator");
    for (int domain = DOMAIN_MEMORY; get && set && domain <= DOMAIN_OBJECTS; domain++) {
        struct functions now, next;
        get(domain, &now);
        if ((now.free == hook_any_free) == with_hooks)
            continue;
        if (with_hooks)
            real = now;
        next = with_hooks ? hooks[domain] : real;
        next.context = now.context;
        set(domain, &next);
        is_hooked[domain] = with_hooks;
    }
}

/* It has no name while there are hooks in front of it: these, or tracemalloc's. If tracemalloc came
 * first, it would take these away as it stops. */
static void install(void *context) {
    const struct interpreter *interpreter = context;
    const char *(*tell_name)(void) =
        (void *)interpreter_symbol(interpreter, "_PyMem_GetCurrentAllocatorName");
    const char *name = tell_name ? tell_name() : NULL;
    if (name && text_after(name, "pymalloc"))
        replace(interpreter, true);
    else if (name ? !text_after(name, "malloc") : !is_hooked[DOMAIN_OBJECTS])
        unknown_note(UNKNOWN_PYTHON, name ? name : "one that is hooked or replaced");
}

bool pymalloc_settle(const struct interpreter *interpreter) {
    const struct python *python = &interpreter->python;
    if (unlikely(interpreter_finalizer(interpreter))) {
        STORE(settled_load, 0);
        return false;
    }
    if (unlikely(PEEK(interpreter_has_ended)) && SWAP_IF(interpreter_has_ended, true, false))
        STORE(settled_load, 0);
    uint32_t load = LOAD(settled_load);
    if (likely(load == interpreter->load))
        return true;
    if (!LOAD(*(uintptr_t *)(python->runtime + python->layout.runtime_interpreters)))
        return false;
    if (SWAP_IF(settled_load, load, interpreter->load))
        deep_call(install, (void *)interpreter);
    return true;
}

void pymalloc_enter(void) {
    const struct interpreter *interpreter = interpreter_seek();
    if (interpreter && !interpreter->problem)
        pymalloc_settle(interpreter);
}

void pymalloc_leave(void) {
    const struct interpreter *interpreter = settled_load ? interpreter_get() : NULL;
    if (interpreter && interpreter->load == settled_load)
        replace(interpreter, false);
    settled_load = 0;
    interpreter_leave();
}
