/* The allocator hooks, made from the one list in allocators.h. Only names that libc defines anyway
 * are exported; see rebind.h for the rest. */
#include "allocator.h"
#include "base/text.h"
#include "bulk_frees.h"
#include "families.h"
#include "heap.h"
#include "image/channel.h"
#include "image/image.h"
#include "memcheck/memcheck.h"
#include "refusals.h"
#include "sampling.h"
#include "scrub.h"

#define MALLOCX_ZERO 0x40

typedef uintptr_t word;

ALWAYS_INLINE hook_function *real(enum hook hook) {
    void *function = PEEK(allocator.real[hook]);
    return likely(function) || hook >= (enum hook)LIBC_HOOK_COUNT ? function
                                                                  : allocator_resolve(hook);
}

ALWAYS_INLINE bool recording(void) {
    if (likely(PEEK(image->ticket) != TICKET_OFF))
        return true;
    if (!PEEK(image->missed_calls))
        POKE(image->missed_calls, true);
    return false;
}

ALWAYS_INLINE word note_block(word block, size_t size, bool raw, uint8_t mode, enum hook hook,
                              struct caller caller) {
    if (unlikely(!block))
        return refusals_note(size);
    if (unlikely(mode == HEAP_SAMPLED))
        return sampling_passes_over(size)
                   ? block
                   : sampling_put(block, size, hook, caller.ra, caller.sp, caller.fp);
    bool is_busy = hook == HOOK_malloc || hook == HOOK__Znwm;
    if (raw && !(is_busy && scrub_is_needless(block, size)))
        return heap_allocated_raw(block, size, hook, caller.ra, caller.sp, caller.fp);
    if (unlikely(size > SCRUB_SMALL_BYTES))
        return heap_allocated_large(block, size, hook, caller.ra, caller.sp, caller.fp);
    return heap_allocated(block, size, hook, caller.ra, caller.sp, caller.fp);
}

/* The allocators' own functions have hundreds of hooks, which share what they can. */
ALWAYS_INLINE bool is_one_of_many(enum hook hook) {
    return hook >= HOOK_mallocx;
}

static COLD void count_unmoved(enum hook hook, word ra, word sp, word fp) {
    memcheck_allocate((struct request){0}, hook, &(struct caller){ra, sp, fp});
}

/* --memcheck moves none of their blocks, so it can count them afterwards. */
ALWAYS_INLINE word note_shared(word block, size_t size, bool raw, enum hook hook,
                               struct caller caller) {
    uint8_t mode = PEEK(heap_mode);
    if (unlikely(mode & HEAP_CHECKED))
        count_unmoved(hook, caller.ra, caller.sp, caller.fp);
    return note_block(block, size, raw, mode, hook, caller);
}

static NOINLINE word note_raw(word block, size_t size, enum hook hook, word ra, word sp, word fp) {
    return note_shared(block, size, true, hook, (struct caller){ra, sp, fp});
}

static NOINLINE word note_filled(word block, size_t size, enum hook hook, word ra, word sp,
                                 word fp) {
    return note_shared(block, size, false, hook, (struct caller){ra, sp, fp});
}

ALWAYS_INLINE word allocated(word block, size_t size, bool raw, uint8_t mode, enum hook hook,
                             struct caller caller) {
    if (is_one_of_many(hook))
        return (raw ? note_raw : note_filled)(block, size, hook, caller.ra, caller.sp, caller.fp);
    return note_block(block, size, raw, mode, hook, caller);
}

static NOINLINE bool is_moved_apart(word block) {
    return memcheck_owns(block);
}

ALWAYS_INLINE bool is_moved(word block, enum hook hook) {
    return is_one_of_many(hook) ? is_moved_apart(block) : memcheck_owns(block);
}

static NOINLINE struct taken take_apart(word block, enum hook hook, word ra, word sp) {
    return heap_take(block, hook, ra, sp);
}

/* How much of a block that is being resized the program may have filled. There are many ways to
 * learn that a block is larger than was asked for, so only its allocator can say. */
ALWAYS_INLINE size_t filled_size(const struct move *move, enum hook hook) {
    if (!move->taken.site || PEEK(heap_mode) == HEAP_SAMPLED || hook >= (enum hook)LIBC_HOOK_COUNT)
        return SIZE_MAX;
    if (allocator.is_glibc)
        return MAX(glibc_usable_size(move->block), move->taken.size);
    return allocator.tells_sizes
               ? ((word (*)(word))(void *)real(HOOK_malloc_usable_size))(move->block)
               : SIZE_MAX;
}

ALWAYS_INLINE void scrub_tail(word block, size_t filled, size_t size, enum hook hook) {
    bool is_glibcs = hook < (enum hook)LIBC_HOOK_COUNT && allocator.is_glibc;
    if (block && filled < size && !(is_glibcs && glibc_is_mapped(block)))
        scrub_range((struct range){block + filled, block + size});
}

static size_t whole_pages(size_t size) {
    return ALIGN_UP(size, page_size);
}

static size_t text_size(word text) {
    return text ? strlen((const char *)text) + 1 : 0;
}

/* mi_wcsdup copied units of 16 bits until mimalloc's version numbers got a fifth digit. */
static size_t wide_text_size(word text) {
    int (*version)(void) = allocator.real[HOOK_mi_version];
    size_t unit = version && version() >= 10000 ? sizeof(uint32_t) : sizeof(uint16_t), size = 0;
    while (text && memcmp((const char *)text + (size += unit) - unit, "\0\0\0", unit))
        ;
    return size;
}

/* tcmalloc asks itself. */
static void note_slack(word caller) {
    if (!PEEK(allocator.uses_slack) && !(allocator.is_well_known && allocator_owns(caller)))
        POKE(allocator.uses_slack, true);
}

ALWAYS_INLINE bool is_delete(enum hook hook) {
    return hook >= HOOK__ZdlPv && hook < HOOK_mallocx;
}

/* An alignment that the allocator might refuse or round is left to it. */
ALWAYS_INLINE struct request aligned(size_t size, size_t alignment, size_t least) {
    bool is_plain = alignment >= least && alignment <= page_size && !(alignment & (alignment - 1));
    return (struct request){size, is_plain ? MAX(alignment, SLOT_ALIGNMENT) : 0};
}

/* What --memcheck is to allocate in place of one of the standard functions. */
ALWAYS_INLINE struct request request_for(enum hook hook, word a, word b, word c) {
    switch (hook) {
    case HOOK_malloc:
    case HOOK___libc_malloc:
        return (struct request){a, SLOT_ALIGNMENT};
    case HOOK_calloc:
    case HOOK___libc_calloc:
        return (struct request){allocator_product(a, b), SLOT_ALIGNMENT};
    case HOOK_realloc:
    case HOOK___libc_realloc:
        return (struct request){b, SLOT_ALIGNMENT};
    case HOOK_reallocarray:
        return (struct request){allocator_product(b, c), SLOT_ALIGNMENT};
    case HOOK_memalign:
    case HOOK_aligned_alloc:
    case HOOK___libc_memalign:
        return aligned(b, a, 1);
    case HOOK_posix_memalign:
        return aligned(c, b, sizeof(void *));
    case HOOK_valloc:
    case HOOK___libc_valloc:
        return (struct request){a, page_size};
    case HOOK_pvalloc:
    case HOOK___libc_pvalloc:
        return (struct request){MAX(a, whole_pages(a)), page_size};
    case HOOK__Znwm:
    case HOOK__ZnwmRKSt9nothrow_t:
    case HOOK__Znam:
    case HOOK__ZnamRKSt9nothrow_t:
        return (struct request){a, allocator.keeps_new ? 0 : SLOT_ALIGNMENT};
    default:
        return hook >= HOOK__Znwm && hook < HOOK__ZdlPv && !allocator.keeps_new
                   ? aligned(a, b, 1)
                   : (struct request){0, 0};
    }
}

ALWAYS_INLINE word free_moved(word block, word second, enum hook hook, struct caller caller) {
    if (hook == HOOK_mi_ufree && second)
        *(size_t *)second = memcheck_size(block);
    memcheck_free(block, hook, &caller);
    return 0;
}

/* The others of the shape SLACK are given a size. */
ALWAYS_INLINE bool tells_of_block(enum hook hook) {
    return hook != HOOK_nallocx && hook != HOOK_tc_nallocx && hook != HOOK_mi_good_size &&
           hook != HOOK_mi_malloc_good_size && hook != HOOK_malloc_good_size;
}

/* The program's return address, which a preserver passes as the last argument. */
#define FROM() (is_detour && allocator.is_preserved ? f : (word)__builtin_return_address(0))
/* A plain heap's own hooks need not ask. Its operators are the runtime's. */
#define MODE() (is_plain ? HEAP_PLAIN : PEEK(heap_mode))

#define DELETE_IS_FREE() (is_delete(hook) && (is_plain || allocator.delete_is_free))

#define BEHIND() \
    (is_detour ? (hook_function *)PEEK(allocator.detoured[hook % LIBC_HOOK_COUNT]) : real(hook))
#define CALL_WITH_ONE(function) ((word (*)(word))(void *)function)(a)
/* The two busiest need not keep five more registers for the call. */
#define FORWARD()                                                       \
    (hook == HOOK_malloc || hook == HOOK_free ? CALL_WITH_ONE(BEHIND()) \
                                              : BEHIND()(a, b, c, d, e, f))

/* Under --memcheck, each shape begins with this. Moved blocks need it after the recording, too. */
#define IF_CHECKED(...)                                   \
    if (unlikely(mode & HEAP_CHECKED)) {                  \
        __VA_ARGS__                                       \
        if (is_one_of_many(hook) ? !is_on : !recording()) \
            return FORWARD();                             \
    }

#define ALLOCATE_MOVED(request) memcheck_allocate(request, hook, (struct caller[]){CALLER()})
#define IF_MOVED(...)                                                       \
    if (!is_one_of_many(hook)) {                                            \
        IF_CHECKED(word moved = ALLOCATE_MOVED(request_for(hook, a, b, c)); \
                   if (moved) __VA_ARGS__;)                                 \
    } else if (unlikely(!is_on)) {                                          \
        return FORWARD();                                                   \
    }
#define RETURN_IF_MOVED() IF_MOVED(return moved)

#define RESIZE_IF_MOVED(block, size, freed, is_out)                                 \
    IF_CHECKED(if (is_moved(block, hook)) return memcheck_resize(&(struct resize){  \
        hook, BEHIND(), {a, b, c, d, e, f}, block, size, freed, is_out, CALLER()}); \
               ALLOCATE_MOVED((struct request){0});)

#define FILLED_IF(size, filled) \
    RETURN_IF_MOVED()           \
    word result = FORWARD();    \
    return allocated(result, size, !(filled), MODE(), hook, CALLER());
#define RAW(size) FILLED_IF(size, false)
#define FILLED(size) FILLED_IF(size, true)

/* The runtime's own `new` is needed only for the new handler and the exception. It is reached by a
 * tail call, so that what they allocate is not taken for the allocator's own; the malloc hook then
 * sees the block, if there is one after all. Its new[] would lead to the hook on `new`, and the
 * block would pass for one of those. */
#define RUNTIMES_NEW() (hook == HOOK__Znam && real(HOOK__Znwm) ? real(HOOK__Znwm) : BEHIND())
#define NEW(size)                                                                                \
    RETURN_IF_MOVED()                                                                            \
    word result = is_plain                                                                       \
                      ? CALL_WITH_ONE(real(HOOK_malloc))                                         \
                      : real(allocator.new_is_malloc ? HOOK_malloc : hook)(size, b, c, d, e, f); \
    if (unlikely(!result) && is_plain)                                                           \
        return CALL_WITH_ONE(RUNTIMES_NEW());                                                    \
    if (unlikely(!result) && allocator.new_is_malloc)                                            \
        return ARCH_HOOK_PASS_ON(RUNTIMES_NEW());                                                \
    return allocated(result, size, true, MODE(), hook, CALLER());

#define OUT(size)                                                                \
    IF_MOVED(return *(word *)a = moved, 0)                                       \
    word result = FORWARD();                                                     \
    allocated((int)result ? 0 : *(word *)a, size, true, MODE(), hook, CALLER()); \
    return result;

#define OUT_TEXT(...)                                                \
    word result = FORWARD(), text = (int)result ? 0 : *(word *)a;    \
    allocated(text, text_size(text), false, MODE(), hook, CALLER()); \
    return result;

#define TEXT(has_buffer)       \
    word result = FORWARD();   \
    return has_buffer ? result \
                      : allocated(result, text_size(result), false, MODE(), hook, CALLER());

#define MOVE_IF(block, size, freed)                                                \
    if (!(block) || (unlikely(mode == HEAP_SAMPLED) && !heap_is_watched(block))) { \
        RAW(size)                                                                  \
    }                                                                              \
    RESIZE_IF_MOVED(block, size, freed, false)                                     \
    RESIZING(block, result, size, freed)
#define RESIZE(block, size) MOVE_IF(block, size, (size) == 0)
#define MOVE(block, size) MOVE_IF(block, size, false)
#define MOVE_OR_FREE(block, size) MOVE_IF(block, size, true)
#define MOVE_OUT(size)                                     \
    RESIZE_IF_MOVED(a ? *(word *)a : 0, size, false, true) \
    RESIZING(a ? *(word *)a : 0, (int)result ? 0 : *(word *)a, size, false)
/* A moved block stays as it is. xallocx then gives its size, and the others it or NULL. */
#define STRETCH(block, size)                                                                 \
    IF_CHECKED(if (is_moved(block, hook)) return hook == HOOK_xallocx ? memcheck_size(block) \
               : b <= memcheck_size(block)                            ? block                \
                                                                      : 0;)                  \
    RESIZING(block, (size) ? block : 0, size, false)

#define RESIZING(before, after, size, freed)                                    \
    struct move move = heap_move_begin(before, hook, FROM(), ARCH_CALLER_SP()); \
    size_t filled = filled_size(&move, hook);                                   \
    word result = FORWARD();                                                    \
    scrub_tail(after, filled, size, hook);                                      \
    heap_move_end(&move, after, size, freed, hook, CALLER());                   \
    return result;

/* The runtime's own `delete` only jumps to free, whose hook would take it for the program's. */
#define RELEASE() (DELETE_IS_FREE() ? CALL_WITH_ONE(real(HOOK_free)) : FORWARD())

#define FREE(block)                                                                     \
    if (unlikely(mode == HEAP_SAMPLED) && !heap_is_watched(block))                      \
        return RELEASE();                                                               \
    word from = FROM();                                                                 \
    if (!is_delete(hook) && unlikely(range_has(allocator.loader, from)))                \
        modules_loader_freed(block);                                                    \
    IF_CHECKED(if (is_moved(block, hook)) return free_moved(block, b, hook, CALLER());) \
    if (!block || (unlikely(mode) && heap_free_watched(block)))                         \
        return RELEASE();                                                               \
    if (hook == HOOK_free)                                                              \
        return heap_free_with(block, BEHIND(), from, ARCH_CALLER_SP());                 \
    if (DELETE_IS_FREE() && family_of(hook) == FAMILY_NEW)                              \
        return heap_delete_with(block, real(HOOK_free), from, ARCH_CALLER_SP());        \
    if (DELETE_IS_FREE())                                                               \
        return heap_delete_array_with(block, real(HOOK_free), from, ARCH_CALLER_SP());  \
    struct taken taken = take_apart(block, hook, from, ARCH_CALLER_SP());               \
    word result = FORWARD();                                                            \
    heap_freed(block, taken);                                                           \
    return result;

/* No tail call: the hook's frame is how the allocator's own blocks are known. */
#define OWN(...)             \
    word result = FORWARD(); \
    SIGNAL_FENCE();          \
    return result;

#define BULK(prepare) \
    prepare;          \
    return FORWARD();

#define CONTROL(prepare)            \
    bool has_counted = prepare;     \
    word result = FORWARD();        \
    if ((int)result && has_counted) \
        bulk_after_refusal();       \
    return result;

#define SLACK(...)                                                                      \
    IF_CHECKED(if (tells_of_block(hook) && is_moved(a, hook)) return memcheck_size(a);) \
    TELLS(true, return FORWARD();)
#define TELLS(place, ...)                              \
    if (place)                                         \
        note_slack((word)__builtin_return_address(0)); \
    __VA_ARGS__

#define TOOL(...) return FORWARD();

#define HOOK(function, name, detoured, plain, shape, ...)  \
    CALLS_ALLOCATOR word function(ARCH_HOOK_PARAMETERS) {  \
        ARCH_HOOK_REST(HOOK_MAY_TAKE_SIX(name))            \
        const enum hook hook = name;                       \
        const bool is_detour = detoured, is_plain = plain; \
        bool is_on = recording();                          \
        const uint8_t mode = MODE();                       \
        if (unlikely(!is_on) && !(mode & HEAP_CHECKED))    \
            return FORWARD();                              \
        shape(__VA_ARGS__)                                 \
    }

/* The busiest are made under other names, and get a front below. It is measured, and known to leave
 * no stale pointer on the stack, only with 64 bits. */
#define HAS_FRONTS (UINTPTR_MAX > UINT32_MAX)
#if HAS_FRONTS
#define hook_malloc whole_malloc
#define hook_free whole_free
#define hook_calloc whole_calloc
#define hook_realloc whole_realloc
#define hook__Znwm whole_new
#define hook__Znam whole_new_array
#define hook__ZdlPv whole_delete
#define hook__ZdlPvm whole_sized_delete
#define hook__ZdaPv whole_delete_array
#define detour_hook_malloc whole_detour_malloc
#define detour_hook_free whole_detour_free
static NOINLINE hook_entry whole_malloc, whole_free, whole_calloc, whole_realloc, whole_new,
    whole_new_array, whole_delete, whole_sized_delete, whole_delete_array, whole_detour_malloc,
    whole_detour_free;
#endif

#define X(name, ...) HOOK(hook_##name, HOOK_##name, false, false, __VA_ARGS__)
ALLOCATOR_HOOKS(X)
#undef X

#define X(name, ...) HOOK(detour_hook_##name, HOOK_##name, true, false, __VA_ARGS__)
LIBC_HOOKS(X)
#undef X

#if HAS_FRONTS
#undef hook_malloc
#undef hook_free
#undef hook_calloc
#undef hook_realloc
#undef hook__Znwm
#undef hook__Znam
#undef hook__ZdlPv
#undef hook__ZdlPvm
#undef hook__ZdaPv
#undef detour_hook_malloc
#undef detour_hook_free

/* None of these has a third argument but a preserver's, and a front needs the other registers. */
#define PASS_ON(function, is_detour) \
    (is_detour ? ARCH_HOOK_PASS_ON(function) : function(a, b, 0, 0, 0, 0))

/* A plain heap has hooks that know it. In a sampled heap, nearly every call goes straight on, with
 * no frame. But the agent's frame is how an allocator's calls to itself and to mmap are known, and
 * only glibc's malloc makes none. */
#define FRONT(function, name, hook, detoured, behind, is_passed_over, ...)                   \
    static NOINLINE HOOK(plain_##name, hook, detoured, true, __VA_ARGS__)                    \
    word function(ARCH_HOOK_PARAMETERS) {                                                    \
        uint8_t mode = PEEK(heap_mode);                                                      \
        if (likely(!mode && (family_of(hook) == FAMILY_MALLOC || allocator.delete_is_free))) \
            return PASS_ON(plain_##name, detoured);                                          \
        hook_function *next = behind;                                                        \
        if (likely(mode == HEAP_SAMPLED && next && (is_passed_over)))                        \
            return detoured ? ARCH_HOOK_PASS_ON(next)                                        \
                            : ((word (*)(word, word))(void *)next)(a, b);                    \
        return PASS_ON(whole_##name, detoured);                                              \
    }
#define EXPORTED_FRONT(name, ...) \
    FRONT(hook_##name, name, HOOK_##name, false, PEEK(allocator.real[HOOK_##name]), __VA_ARGS__)
#define DETOUR_FRONT(name, ...)                                 \
    FRONT(detour_hook_##name, detour_##name, HOOK_##name, true, \
          PEEK(allocator.detoured[HOOK_##name]), __VA_ARGS__)
#define NEW_FRONT(name, symbol)                                             \
    static NOINLINE word spared_##name(word a) {                            \
        word block = CALL_WITH_ONE(real(HOOK_malloc));                      \
        return likely(block) ? block : whole_##name(a, 0, 0, 0, 0, 0);      \
    }                                                                       \
    FRONT(hook_##symbol, name, HOOK_##symbol, false, (void *)spared_##name, \
          allocator.new_is_malloc &&IS_SPARED(a), NEW, a)
#define DELETE_FRONT(name, symbol)                                                    \
    FRONT(hook_##symbol, name, HOOK_##symbol, false, PEEK(allocator.real[HOOK_free]), \
          allocator.delete_is_free && !heap_is_watched(a), FREE, a)
#define IS_SPARED(size) (allocator.is_glibc && sampling_will_pass_over(size))
/* Its calloc and realloc may call its malloc, which only a detour would see. */
#define IS_SPARED_WITHIN(size) (!allocator.detoured[HOOK_malloc] && IS_SPARED(size))

EXPORTED_FRONT(malloc, IS_SPARED(a), RAW, a)
EXPORTED_FRONT(free, !heap_is_watched(a), FREE, a)
EXPORTED_FRONT(calloc, IS_SPARED_WITHIN(a *b), FILLED, (a * b))
EXPORTED_FRONT(realloc, !heap_is_watched(a) && IS_SPARED_WITHIN(b), RESIZE, a, b)
DETOUR_FRONT(malloc, IS_SPARED(a), RAW, a)
DETOUR_FRONT(free, !heap_is_watched(a), FREE, a)
NEW_FRONT(new, _Znwm)
NEW_FRONT(new_array, _Znam)
DELETE_FRONT(delete, _ZdlPv)
DELETE_FRONT(sized_delete, _ZdlPvm)
DELETE_FRONT(delete_array, _ZdaPv)
#endif

#define X(name, ...) EXPORT hook_entry name __attribute__((alias("hook_" #name)));
LIBC_HOOKS(X)
