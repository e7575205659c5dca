#include "libc_events.h"

#include "base/text.h"
#include "heap/allocator.h"
#include "image/config.h"
#include "tracepoints.h"

typedef uintptr_t word;

/* X(name, fields, their values...), where `a` to `c` are the arguments. */
#define ALIGNED "u64 alignment;u64 size;x64 ptr;"
#define ALLOCATING_CALLS(X)                                              \
    X(malloc, "u64 size;x64 ptr;", a, result)                            \
    X(calloc, "u64 nmemb;u64 size;x64 ptr;", a, b, result)               \
    X(realloc, "x64 in_ptr;u64 size;x64 ptr;", a, b, result)             \
    X(memalign, ALIGNED, a, b, result)                                   \
    X(aligned_alloc, ALIGNED, a, b, result)                              \
    X(posix_memalign, ALIGNED, b, c, (int)result ? 0 : *(const word *)a) \
    X(valloc, "u64 size;x64 ptr;", a, result)                            \
    X(pvalloc, "u64 size;x64 ptr;", a, result)

struct call {
    struct forktail_site_1 site;
    hook_function *real;
};

ALWAYS_INLINE void fire(const struct call *call, const uint64_t *words) {
    if (PEEK(*call->site.on))
        call->site.emit(call->site.handle, words);
}

#define X(name, fields, ...)                                                    \
    static struct call name##_call;                                             \
    static word traced_##name(word a, word b, word c, word d, word e, word f) { \
        word result = name##_call.real(a, b, c, d, e, f);                       \
        fire(&name##_call, (const uint64_t[]){__VA_ARGS__});                    \
        return result;                                                          \
    }
ALLOCATING_CALLS(X)
#undef X

/* Before the real one, after which another thread may be given the address. */
static struct call free_call;
static word traced_free(word a, word b, word c, word d, word e, word f) {
    fire(&free_call, (const uint64_t[]){a});
    return free_call.real(a, b, c, d, e, f);
}

static void wrap(enum hook hook, struct call *call, hook_function *wrapper, const char *text) {
    void **place = allocator.detoured[hook] ? &allocator.detoured[hook] : &allocator.real[hook];
    hook_function *real = *place ? *place : allocator_resolve(hook);
    if (!call->site.on)
        tracepoints_answer(&(struct forktail_question_1){&call->site, text, NULL});
    if (real == wrapper || !call->site.on)
        return;
    call->real = real;
    STORE(*place, wrapper);
}

bool libc_events_are_named(void) {
    const char *rule = config.selectors;
    while (*rule && !text_after(rule, "Tlibc:"))
        rule += strlen(rule) + 1;
    return *rule;
}

void libc_events_begin(void) {
    if (!libc_events_are_named())
        return;
#define X(name, fields, ...) \
    wrap(HOOK_##name, &name##_call, traced_##name, "FORKTAIL1|event|info|libc:" #name "|" fields);
    ALLOCATING_CALLS(X)
    X(free, "x64 ptr;", )
#undef X
}
