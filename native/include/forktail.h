/* forktail.h: tracepoints for C99 and C++11. There is nothing to link, and a program runs the same
 * where forktail is not installed. MIT licence; copy it into your project if you like.
 *
 *   FORKTAIL_EVENT(app, request, FT_I32(status, status), FT_STR(path, path));
 *   FORKTAIL_LOG(warning, app, retry, FT_U32(attempt, n));   debug, info, warning or error
 *   FORKTAIL_SPAN(app, parse, FT_STR(file, name));           to the end of the scope
 *   FORKTAIL_COUNTER(app, queue_depth, depth);
 *
 * Each takes up to 16 fields, which are evaluated only while the event is being recorded. They are
 * safe under threads, in signal handlers, in constructors and after fork; they never block, and
 * they keep errno. Define FORKTAIL_DISABLE to compile them away.
 *
 * A pool or an arena tells --heap of the blocks that it hands out and takes back:
 *
 *   FORKTAIL_ALLOC(block, size);
 *   FORKTAIL_FREE(block);
 *
 * A block that is leaked on purpose is not reported, and nor is what it points to:
 *
 *   FORKTAIL_IGNORE(pointer);                                to any byte of it */
#ifndef FORKTAIL_H
#define FORKTAIL_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define FORKTAIL_EVENT(provider, ...) FORKTAIL_FIRE_("event|info|" #provider, FT_N_##__VA_ARGS__)
#define FORKTAIL_LOG(level, provider, ...) \
    FORKTAIL_FIRE_("event|" FORKTAIL_LEVEL_##level "|" #provider, FT_N_##__VA_ARGS__)
#define FORKTAIL_SPAN(provider, ...) \
    FORKTAIL_SPAN_(__LINE__, "span|info|" #provider, FT_N_##__VA_ARGS__)
#define FORKTAIL_COUNTER(provider, name, ...) \
    FORKTAIL_FIRE_("counter|info|" #provider, FT_N_##name, FT_I64(value, __VA_ARGS__))

#define FORKTAIL_ALLOC(block, size) FORKTAIL_POOL_("FORKTAIL_ALLOC", block, size)
#define FORKTAIL_FREE(block) FORKTAIL_POOL_("FORKTAIL_FREE", block, 0)
#define FORKTAIL_IGNORE(...) FORKTAIL_POOL_("FORKTAIL_IGNORE", (__VA_ARGS__), 0)

#define FT_I8(name, ...) FT_INTEGER_("i8 " #name, int64_t, __VA_ARGS__)
#define FT_I16(name, ...) FT_INTEGER_("i16 " #name, int64_t, __VA_ARGS__)
#define FT_I32(name, ...) FT_INTEGER_("i32 " #name, int64_t, __VA_ARGS__)
#define FT_I64(name, ...) FT_INTEGER_("i64 " #name, int64_t, __VA_ARGS__)
#define FT_U8(name, ...) FT_INTEGER_("u8 " #name, uint64_t, __VA_ARGS__)
#define FT_U16(name, ...) FT_INTEGER_("u16 " #name, uint64_t, __VA_ARGS__)
#define FT_U32(name, ...) FT_INTEGER_("u32 " #name, uint64_t, __VA_ARGS__)
#define FT_U64(name, ...) FT_INTEGER_("u64 " #name, uint64_t, __VA_ARGS__)
#define FT_HEX(name, ...) FT_INTEGER_("x64 " #name, uint64_t, __VA_ARGS__)
#define FT_HEX32(name, ...) FT_INTEGER_("x32 " #name, uint64_t, __VA_ARGS__)
#define FT_BOOLEAN(name, ...) FT_INTEGER_("u8 " #name, uint64_t, !!(__VA_ARGS__))
#ifndef FT_BOOL /* FreeType has one: include that first, and write FT_BOOLEAN */
#define FT_BOOL FT_BOOLEAN
#endif
#define FT_PTR(name, ...) ("x64 " #name, (forktail_address_(__VA_ARGS__),), ())
#define FT_F32(name, ...) ("f32 " #name, (forktail_f32_(FORKTAIL_AS_(float, __VA_ARGS__)),), ())
#define FT_F64(name, ...) ("f64 " #name, (forktail_f64_(FORKTAIL_AS_(double, __VA_ARGS__)),), ())

/* These are cut at 4,096 bytes. A null string is recorded as "(null)". FT_STRN reads no more than
 * `size` bytes. A negative size, as from a failed read(), counts as 0. An array's `type` is one of
 * I8 to I64, U8 to U64, F32 and F64. */
#define FT_STR(name, ...) ("str " #name, (forktail_text_(__VA_ARGS__), FORKTAIL_ALL_,), ())
#define FT_STRN(name, text, size) FT_RUN_("str " #name, forktail_text_(text), size)
#define FT_BYTES(name, bytes, size) FT_RUN_("[x8 " #name, forktail_address_(bytes), size)
#define FT_ARRAY(name, type, items, count) \
    FT_RUN_(FT_ARRAY_OF_##type #name, FT_ITEMS_(FT_ITEM_##type, items), count)

/* FT_ENUM(state, job->state, IDLE, BUSY, DONE): up to 16 constants, whose names are the labels. */
#define FT_ENUM(name, value, ...) \
    ("enum " #name " " #__VA_ARGS__, (FT_WORD_(value)), (FORKTAIL_EACH_(FT_WORD_, ~, __VA_ARGS__)))

/* ---- The rest is not for direct use, and its names may change. ---- */

#define FORKTAIL_LEVEL_debug "debug"
#define FORKTAIL_LEVEL_info "info"
#define FORKTAIL_LEVEL_warning "warning"
#define FORKTAIL_LEVEL_error "error"

/* A field is (its description, (its words), (its enum's constants)). */
#define FT_WORD_(value) FORKTAIL_AS_(uint64_t, value),
#define FT_INTEGER_(text, type, ...) (text, (FT_WORD_(FORKTAIL_AS_(type, __VA_ARGS__))), ())
#define FT_RUN_(text, address, count) (text, (address, FT_WORD_(count)), ())
/* The sizeof does not compile if the items have another size. */
#define FT_ITEMS_(type, items) \
    forktail_address_((FORKTAIL_AS_(void, sizeof(char[sizeof *(items) == sizeof(type) ? 1 : -1])), items))
#define FT_ARRAY_OF_I8 "[i8 "
#define FT_ARRAY_OF_I16 "[i16 "
#define FT_ARRAY_OF_I32 "[i32 "
#define FT_ARRAY_OF_I64 "[i64 "
#define FT_ARRAY_OF_U8 "[u8 "
#define FT_ARRAY_OF_U16 "[u16 "
#define FT_ARRAY_OF_U32 "[u32 "
#define FT_ARRAY_OF_U64 "[u64 "
#define FT_ARRAY_OF_F32 "[f32 "
#define FT_ARRAY_OF_F64 "[f64 "
#define FT_ITEM_I8 int8_t
#define FT_ITEM_I16 int16_t
#define FT_ITEM_I32 int32_t
#define FT_ITEM_I64 int64_t
#define FT_ITEM_U8 uint8_t
#define FT_ITEM_U16 uint16_t
#define FT_ITEM_U32 uint32_t
#define FT_ITEM_U64 uint64_t
#define FT_ITEM_F32 float
#define FT_ITEM_F64 double

#define FORKTAIL_OPEN_(...) __VA_ARGS__
#define FORKTAIL_PART_1_(text, words, constants) text ";"
#define FORKTAIL_PART_2_(text, words, constants) FORKTAIL_OPEN_ words
#define FORKTAIL_PART_3_(text, words, constants) FORKTAIL_OPEN_ constants
#define FORKTAIL_TEXT_OF_(field) FORKTAIL_PART_1_ field
#define FORKTAIL_WORDS_OF_(field) FORKTAIL_PART_2_ field
#define FORKTAIL_CONSTANTS_OF_(field) FORKTAIL_PART_3_ field

/* Applies M to every argument but the first. */
#define FORKTAIL_EACH_(M, ...) \
    FORKTAIL_PICK_(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)(M, __VA_ARGS__, ~)
#define FORKTAIL_PICK_(_, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, N, ...) FT_EACH_##N
#define FT_EACH_0(M, ...)
#define FT_EACH_1(M, _, a, ...) M(a)
#define FT_EACH_2(M, _, a, ...) M(a) FT_EACH_1(M, ~, __VA_ARGS__)
#define FT_EACH_3(M, _, a, ...) M(a) FT_EACH_2(M, ~, __VA_ARGS__)
#define FT_EACH_4(M, _, a, ...) M(a) FT_EACH_3(M, ~, __VA_ARGS__)
#define FT_EACH_5(M, _, a, ...) M(a) FT_EACH_4(M, ~, __VA_ARGS__)
#define FT_EACH_6(M, _, a, ...) M(a) FT_EACH_5(M, ~, __VA_ARGS__)
#define FT_EACH_7(M, _, a, ...) M(a) FT_EACH_6(M, ~, __VA_ARGS__)
#define FT_EACH_8(M, _, a, ...) M(a) FT_EACH_7(M, ~, __VA_ARGS__)
#define FT_EACH_9(M, _, a, ...) M(a) FT_EACH_8(M, ~, __VA_ARGS__)
#define FT_EACH_10(M, _, a, ...) M(a) FT_EACH_9(M, ~, __VA_ARGS__)
#define FT_EACH_11(M, _, a, ...) M(a) FT_EACH_10(M, ~, __VA_ARGS__)
#define FT_EACH_12(M, _, a, ...) M(a) FT_EACH_11(M, ~, __VA_ARGS__)
#define FT_EACH_13(M, _, a, ...) M(a) FT_EACH_12(M, ~, __VA_ARGS__)
#define FT_EACH_14(M, _, a, ...) M(a) FT_EACH_13(M, ~, __VA_ARGS__)
#define FT_EACH_15(M, _, a, ...) M(a) FT_EACH_14(M, ~, __VA_ARGS__)
#define FT_EACH_16(M, _, a, ...) M(a) FT_EACH_15(M, ~, __VA_ARGS__)

/* FT_N_ keeps a name that is also a macro, such as `unix` or `errno`, from being expanded. */
#define FORKTAIL_NAME_(name, ...) #name
#define FORKTAIL_DESCRIBE_(head, ...) \
    "FORKTAIL1|" head ":" FORKTAIL_NAME_(__VA_ARGS__, ~) "|" FORKTAIL_EACH_(FORKTAIL_TEXT_OF_, __VA_ARGS__)
#define FORKTAIL_WORDS_(...) FORKTAIL_LIST_(FORKTAIL_EACH_(FORKTAIL_WORDS_OF_, __VA_ARGS__) 0)
#define FORKTAIL_JOIN_(left, right) left##right
#define FORKTAIL_ALL_ (~FORKTAIL_AS_(uint64_t, 0) >> 1)

/* The list is part of the expression that uses it, so that temporaries live long enough. */
#ifdef __cplusplus
#define FORKTAIL_AS_(type, ...) static_cast<type>(__VA_ARGS__)
#define FORKTAIL_BITS_(type, value) reinterpret_cast<type>(value)
#define FORKTAIL_LIST_(...) forktail_list_({__VA_ARGS__})
extern "C++" {
template <size_t N> static inline const uint64_t *forktail_list_(const uint64_t (&words)[N]) {
    return words;
}
}
#else
#define FORKTAIL_AS_(type, ...) ((type)(__VA_ARGS__))
#define FORKTAIL_BITS_(type, value) ((type)(value))
#define FORKTAIL_LIST_(...) ((const uint64_t[]){__VA_ARGS__})
#endif
/* clang-format on */

static inline uint64_t forktail_address_(const volatile void *address) {
    return FORKTAIL_BITS_(uintptr_t, address);
}

static inline uint64_t forktail_text_(const char *text) {
    return forktail_address_(text);
}

#if defined(FORKTAIL_DISABLE) || !defined(__linux__) || !defined(__GNUC__)

/* The fields are still compiled, so that their variables count as used. */
#define forktail_f32_(value) FORKTAIL_AS_(uint64_t, value)
#define forktail_f64_(value) FORKTAIL_AS_(uint64_t, value)
#define FORKTAIL_FIRE_(head, ...)                             \
    do {                                                      \
        if (0)                                                \
            FORKTAIL_AS_(void, FORKTAIL_WORDS_(__VA_ARGS__)); \
    } while (0)
#define FORKTAIL_SPAN_(line, ...) FORKTAIL_FIRE_(__VA_ARGS__)
#define FORKTAIL_POOL_(what, block, size) FORKTAIL_FIRE_(what, ~, FT_PTR(b, block), FT_U64(n, size))

#else

/* Layout 1. The number, these two structures and the description's grammar never change: every
 * later agent serves them. */
#define FORKTAIL_ASK_1 0x46540001
/* An attach looks for this word, to have a site ask again. */
#define FORKTAIL_ASLEEP_1 FORKTAIL_AS_(uintptr_t, 0xf7a15eedf7a15eedu & UINTPTR_MAX)

struct forktail_site_1 {
    uintptr_t unrecorded;
    const unsigned char *on; /* set last; the recorder may change the byte at any time */
    const void *handle;
    uint64_t (*emit)(const void *handle, const uint64_t *words); /* returns the time, or 0 */
    void (*end)(const void *handle, uint64_t began);
};

struct forktail_question_1 {
    struct forktail_site_1 *site;
    const char *description;
    const uint64_t *constants;
};

/* The agent answers in libc's place. libc only refuses the unknown name, with no system call. */
#ifdef __cplusplus
extern "C"
#endif
    size_t forktail_confstr_(int name, void *question, size_t size) __asm__("confstr")
        __attribute__((visibility("default")));

__attribute__((noinline, cold, unused)) static int
forktail_ask_(struct forktail_site_1 *site, const char *description, const uint64_t *constants) {
    struct forktail_question_1 question = {site, description, constants};
    const unsigned char *on;
    int saved = errno;
    if (!forktail_confstr_(FORKTAIL_ASK_1, &question, 0))
        __atomic_store_n(&site->unrecorded, FORKTAIL_ASLEEP_1, __ATOMIC_RELAXED);
    errno = saved;
    on = __atomic_load_n(&site->on, __ATOMIC_ACQUIRE);
    return on && __atomic_load_n(on, __ATOMIC_RELAXED);
}

#define FORKTAIL_WANTED_(site, description, constants)                            \
    (__builtin_expect(!__atomic_load_n(&site.unrecorded, __ATOMIC_RELAXED), 0) && \
     (__atomic_load_n(&site.on, __ATOMIC_ACQUIRE)                                 \
          ? __atomic_load_n(site.on, __ATOMIC_RELAXED) != 0                       \
          : forktail_ask_(&site, description, constants) != 0))

#define FORKTAIL_IS_ON_(site, head, ...)                          \
    FORKTAIL_WANTED_(site, FORKTAIL_DESCRIBE_(head, __VA_ARGS__), \
                     FORKTAIL_LIST_(FORKTAIL_EACH_(FORKTAIL_CONSTANTS_OF_, __VA_ARGS__) 0))

#define FORKTAIL_POOL_(what, block, size)                                                \
    do {                                                                                 \
        static struct forktail_site_1 forktail_site_;                                    \
        if (FORKTAIL_WANTED_(forktail_site_, what, FORKTAIL_LIST_(0)))                   \
            forktail_site_.emit(                                                         \
                forktail_site_.handle,                                                   \
                FORKTAIL_LIST_(forktail_address_(block), FORKTAIL_AS_(uint64_t, size))); \
    } while (0)

#define FORKTAIL_FIRE_(head, ...)                                                     \
    do {                                                                              \
        static struct forktail_site_1 forktail_site_;                                 \
        if (FORKTAIL_IS_ON_(forktail_site_, head, __VA_ARGS__))                       \
            forktail_site_.emit(forktail_site_.handle, FORKTAIL_WORDS_(__VA_ARGS__)); \
    } while (0)

struct forktail_span_ {
    const struct forktail_site_1 *site;
    uint64_t began;
};

static inline void forktail_end_(const struct forktail_span_ *span) {
    if (__builtin_expect(span->began != 0, 0))
        span->site->end(span->site->handle, span->began);
}

/* GCC's C lets a goto or a case skip a span's beginning, and would then end it with garbage. A type
 * of variable size makes that an error, as it is for other compilers. */
#if defined(__cplusplus) || defined(__clang__)
#define FORKTAIL_NO_ENTRY_(span)
#else
/* clang-format off */
#define FORKTAIL_NO_ENTRY_(span) \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"") \
    __attribute__((unused)) typedef char FORKTAIL_JOIN_(span, _cannot_be_jumped_over)[forktail_f32_(0) + 1]; \
    _Pragma("GCC diagnostic pop")
/* clang-format on */
#endif

#define FORKTAIL_SPAN_(line, ...)                                                                 \
    FORKTAIL_SPAN_AS_(FORKTAIL_JOIN_(forktail_site_, line), FORKTAIL_JOIN_(forktail_span_, line), \
                      __VA_ARGS__)
#define FORKTAIL_SPAN_AS_(site, span, head, ...)                                         \
    FORKTAIL_NO_ENTRY_(span)                                                             \
    static struct forktail_site_1 site;                                                  \
    __attribute__((cleanup(forktail_end_), unused)) const struct forktail_span_ span = { \
        &site, FORKTAIL_IS_ON_(site, head, __VA_ARGS__)                                  \
                   ? site.emit(site.handle, FORKTAIL_WORDS_(__VA_ARGS__))                \
                   : 0}

static inline uint64_t forktail_f32_(float value) {
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t forktail_f64_(double value) {
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
#endif
