/* The loader's functions, by which a program could reach the allocator around the hooks. */
#include "allocator.h"
#include "arch/stubs.h"
#include "base/deep.h"
#include "base/text.h"
#include "process/channel.h"
#include "process/image.h"
#include "tracing/tracepoints.h"

/* musl's headers lack these, since its loader has neither. */
enum { DEEPBIND = LIBC_IS_MUSL ? 0 : 8, BASE_NAMESPACE = 0 };

static void lead_to_hooks(void *unused) {
    (void)unused;
    if (!allocator_rebind_definitions())
        channel_note_blind(CAUSE_DEEPBIND);
}

static bool overrides_libc(const char *name) {
    return object_lookup(allocator.libc, name) &&
           definition_after_agent(name).object != allocator.libc;
}

/* An RTLD_DEEPBIND library binds straight to libc, so libc's own symbols must lead to the hooks.
 * With another allocator in front, that library's heap is a separate one, and stays unseen. */
static void prepare_for_deepbind(void) {
    bool all_libc = !allocator.detoured[HOOK_malloc];
#define X(name, ...) all_libc &= !overrides_libc(#name);
    LIBC_HOOKS(X)
#undef X
    if (all_libc)
        deep_call(lead_to_hooks, NULL);
    else
        channel_note_blind(CAUSE_DEEPBIND);
}

/* Any namespace but the program's has a libc and a heap of its own, and no agent. */
static void before_loading(long space, int flags) {
    bool apart = space != BASE_NAMESPACE;
    if (!(apart || flags & DEEPBIND) || !image_begin())
        return;
    tracepoints_prepare_for_deepbind();
    if (image->ticket == TICKET_OFF)
        return;
    if (apart)
        channel_note_blind(CAUSE_DEEPBIND);
    else
        prepare_for_deepbind();
}

void *route_dlopen(const uintptr_t *arguments) {
    static void *real;
    before_loading(BASE_NAMESPACE, arguments[1]);
    return next_function_or_late(&real, "dlopen");
}

void *route_dlmopen(const uintptr_t *arguments) {
    static void *real;
    before_loading(arguments[0], arguments[2]);
    return next_function_or_late(&real, "dlmopen");
}

/* A search from a library's handle, or for the next definition, does not come by the agent. One
 * that the allocator makes may come before it has been chosen, and is for a function behind its
 * own. */
static void before_lookup(uintptr_t handle, const char *name) {
    if (!handle || !name || !allocator.libc || allocator.is_built_in)
        return;
#define X(hook, ...) || text_equal(name, #hook)
    if ((false LIBC_HOOKS(X)) && image_begin() && image->ticket != TICKET_OFF)
        deep_call(lead_to_hooks, NULL);
#undef X
}

void *route_dlsym(const uintptr_t *arguments) {
    static void *real;
    before_lookup(arguments[0], (const char *)arguments[1]);
    return next_function_or_late(&real, "dlsym");
}

void *route_dlvsym(const uintptr_t *arguments) {
    static void *real;
    before_lookup(arguments[0], (const char *)arguments[1]);
    return next_function_or_late(&real, "dlvsym");
}
