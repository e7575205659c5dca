/* The loader's functions, by which a program could reach the allocator around the hooks. */
#include "arch/stubs.h"
#include "base/deep.h"
#include "base/text.h"
#include "heap/allocator.h"
#include "image/channel.h"
#include "image/image.h"
#include "image/offers.h"
#include "lttng/library.h"
#include "signals/actions.h"
#include "signals/setters.h"
#include "tracing/libc_events.h"
#include "tracing/tracepoints.h"

/* musl's headers lack these, since its loader has neither. */
enum { DEEPBIND = LIBC_IS_MUSL ? 0 : 8, BASE_NAMESPACE = 0 };

static void lead_to_hooks(void *is_done) {
    *(bool *)is_done = allocator_rebind_definitions(libc_events_begin);
}

static bool overrides_libc(const char *name) {
    return object_lookup(allocator.libc, name) &&
           definition_after_agent(name).object != allocator.libc;
}

/* An RTLD_DEEPBIND library binds straight to libc. With another allocator in front, that library's
 * heap is a separate one, and stays unseen. */
static bool is_all_libcs(void) {
    bool all_libc = true;
#define X(name, ...) all_libc &= !overrides_libc(#name);
    LIBC_HOOKS(X)
#undef X
    return all_libc;
}

/* What would take a stand-in for the program's handler might pass its signals on to it. */
static void hide_stand_ins(void *is_apart) {
    if (*(bool *)is_apart || !setters_rebind_definitions())
        actions_end();
}

/* Any namespace but the program's has a libc and a heap of its own, and no agent. Nor does a search
 * from a library's handle come by the agent, so the symbols that it finds must lead to the hooks.
 */
static void before_loading(long space, int flags) {
    bool apart = space != BASE_NAMESPACE, is_deep = flags & DEEPBIND, is_led = false;
    if (!(apart || is_deep || allocator.libc) || !image_begin())
        return;
    if (apart || is_deep)
        tracepoints_prepare_for_deepbind();
    bool has_heap = image->ticket != TICKET_OFF;
    if (has_heap && !apart && !allocator.detoured[HOOK_malloc])
        deep_call(lead_to_hooks, &is_led);
    if (apart || is_deep)
        deep_call(hide_stand_ins, &apart);
    if (has_heap && (apart || (is_deep && !(is_led && is_all_libcs()))))
        channel_note_blind(CAUSE_DEEPBIND);
}

static void serve_offer(void *path) {
    offers_make(path, true);
}

/* The program may delete the file as soon as the call returns. */
static void offer(char *path) {
    if (path && text_contains(path, "/") && !offers_pass_over(path) && lineage.has_started &&
        image_begin())
        deep_call(serve_offer, path);
}

void *route_dlopen(const uintptr_t *arguments) {
    static void *cache;
    void *real = next_function_or_late(&cache, "dlopen"); /* before its symbol leads here */
    offer((char *)arguments[0]);
    before_loading(BASE_NAMESPACE, arguments[1]);
    lttng_before_loading((char *)arguments[0], arguments[1] & DEEPBIND);
    return real;
}

void *route_dlmopen(const uintptr_t *arguments) {
    static void *real;
    offer((char *)arguments[1]);
    before_loading(arguments[0], arguments[2]);
    return next_function_or_late(&real, "dlmopen");
}
