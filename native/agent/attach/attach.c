#include "attach.h"

#include "base/sandbox.h"
#include "base/startup.h"
#include "elf/detour.h"
#include "elf/rebind.h"
#include "heap/allocator.h"
#include "heap/thread.h"
#include "image/channel.h"
#include "image/config.h"
#include "process/lifecycle.h"
#include "scan/live.h"
#include "tracing/libc_events.h"
#include "tracing/sleepers.h"
#include "tracing/tracepoints.h"
#include "unwind/full.h"

#define AGAIN CAUSE_BUSY_IN_ALLOCATOR
#define DEEPEST_HANDLER 256

static enum cause heap_cause;
static bool with_allocator;

/* An object that is being unloaded is still in the list for a moment after it has been unmapped. */
static bool is_unsettled(void) {
    return libc_loader_state()->r_state == RT_DELETE || image->lock.holder ||
           image->tracepoint_lock.holder || image->scanning;
}

/* A signal may have struck at such a place too, and its handler will return there. */
static bool is_in_the_way(const struct stopped_thread *thread) {
    struct unwinder unwinder;
    struct rule rule;
    unwinder_init(&unwinder);
    unwinder.registers = arch_stopped_registers(&thread->registers);
    for (int depth = 0; depth < DEEPEST_HANDLER; depth++) {
        if (unwinder.registers.interrupted && detours_would_split(unwinder.registers.pc))
            return true;
        if (!unwinder_step(&unwinder, &rule))
            break;
    }
    return false;
}

static bool is_any_in_the_way(const struct world *world) {
    for (size_t i = 0; i < world->count; i++)
        if (is_in_the_way(&world->threads[i]))
            return true;
    return false;
}

/* A thread that was counting when the last recording ended must not finish in the next one. */
static bool is_any_counting(void) {
    const struct thread *thread = threads;
    while (thread && thread->ticket != TICKET_BUSY)
        thread = thread->next;
    return thread;
}

static void adopt_filters(const struct door_call *call, const uint64_t *filters) {
    if (call->filter_bytes || !call->kernel_filters) {
        sandbox_forget();
        sandbox_adopt(filters, call->filter_bytes / sizeof *filters);
    }
}

static bool hook_everything(void) {
    return (!with_allocator || detours_install()) && (!agent_came_late || rebind_exports());
}

enum cause attach(struct door_call *call, const struct world *world, const void *payload) {
    if (is_unsettled())
        return AGAIN;
    adopt_filters(call, payload);
    if (channel_is_heard())
        return CAUSE_OTHER_RECORDING;
    if (image->connected) { /* its collector has gone without a word */
        live_scan_reap(true);
        lifecycle_detach();
        return AGAIN;
    }
    if (is_any_counting() && !call->insists)
        return AGAIN;
    if (!config_replace((const char *)payload + call->filter_bytes))
        return CAUSE_NO_COLLECTOR;
    if (call->filter_bytes)
        config.seccomp_filters = 0;
    if (agent_came_late)
        startup.main_thread = call->main_thread;

    call->heap_cause = heap_cause = lifecycle_choose();
    with_allocator = !heap_cause || (libc_events_are_named() && !allocator_init());
    if (with_allocator && is_any_in_the_way(world))
        return AGAIN;
    enum cause cause = hook_everything() ? lifecycle_attach() : CAUSE_CANNOT_HOOK;
    if (cause) {
        call->poke_count = 0;
        lifecycle_detach();
    } else {
        sleepers_wake();
    }
    return cause;
}

enum cause hook_again(struct door_call *call, const struct world *world) {
    call->heap_cause = heap_cause;
    if (is_unsettled() || (with_allocator && is_any_in_the_way(world)))
        return AGAIN;
    return hook_everything() ? CAUSE_NONE : CAUSE_CANNOT_HOOK;
}

enum cause detach(void) {
    if (is_unsettled())
        return AGAIN;
    live_scan_reap(true);
    if (image->connected && image->by_attach) /* it may have been loaded meanwhile */
        tracepoints_look_for_lttng();
    lifecycle_detach();
    detours_remove();
    rebind_exports_back();
    return CAUSE_NONE;
}
