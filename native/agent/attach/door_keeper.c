/* The agent's side of the door. A call comes at any moment of the thread that it borrows, as a
 * signal would, with every other thread stopped. So it takes no lock and calls nothing of libc's.
 */
#include "arch/stubs.h"
#include "attach.h"
#include "base/arena.h"
#include "base/sandbox.h"
#include "base/sys.h"
#include "elf/poke.h"
#include "image/doorway.h"
#include "image/image.h"
#include "process/reaping.h"
#include "scan/live.h"

#define SPINS_INSTEAD (1u << 28)

static enum cause make_room(size_t size) {
    void *room = arena_take(2 * size);
    if (!room)
        return CAUSE_MEMORY_LIMIT;
    arena_discard((void *)forktail_door.room, forktail_door.room_bytes);
    forktail_door.room = (uintptr_t)room;
    forktail_door.room_bytes = 2 * size;
    return CAUSE_NONE;
}

static enum cause obey(struct door_call *call) {
    struct world world = {.threads = (void *)forktail_door.room, .count = call->thread_count};
    const void *payload = world.threads + world.count;
    if (call->command == DOOR_MAKE_ROOM && !forktail_door.token) /* the collector has checked */
        return make_room(call->payload_bytes);
    if (call->command == DOOR_ATTACH)
        return attach(call, &world, payload);
    if (call->command == DOOR_HOOK_AGAIN)
        return hook_again(call, &world);
    bool may_call = image_knows_its_filters(call->kernel_filters);
    if (call->command == DOOR_DETACH)
        return detach();
    if (!may_call)
        return CAUSE_SECCOMP;
    if (call->command == DOOR_MAKE_ROOM)
        return make_room(call->payload_bytes);
    enum cause cause = CAUSE_NONE;
    reaping_pause(); /* for the copy that is scanned */
    if (call->command == DOOR_SCAN)
        cause = live_scan(call, &world, payload);
    else
        live_scan_reap(false);
    reaping_resume(true);
    return cause;
}

/* Unlike nanosleep, ppoll leaves alone what the kernel has kept to resume the thread's own call. */
static void wait_for_collector(void) {
    struct sys_time patience = {.nanoseconds = DOOR_PATIENCE_NS};
    if (SYS(ppoll, NULL, 0, &patience) == -EPERM)
        for (volatile uint32_t spins = 0; spins < SPINS_INSTEAD;)
            spins = spins + 1;
}

void door_serve(void) {
    struct door_call *call = &forktail_door.call;
    uint64_t token = forktail_door.token ? forktail_door.token : forktail_door.unfinished;
    sandbox_set_doubt(NULL); /* the collector has looked, and could not answer now */
    pokes_list_in(call);
    call->cause = obey(call);
    call->has_copy = image->copy;
    pokes_list_in(NULL);
    if (call->poke_count)
        forktail_door.unfinished = forktail_door.token ? forktail_door.token : token;
    STORE(call->done, 1);
    wait_for_collector();
}
