#include "event_stacks.h"

#include "chunks.h"
#include "output/binaries.h"
#include "output/trace.h"

#define RECENT_STACKS 8192

/* In the segment, where the program may change one. That spoils only a stack of its own. */
typedef volatile uint64_t loose_frame __attribute__((aligned(1), may_alias));

static struct id_map ids;
/* By the image and the agent's frames, which spares finding each frame's location again. */
static struct id_entry recent[RECENT_STACKS];

static uint32_t locate(struct log *log, const loose_frame *frames, uint32_t count) {
    uint32_t locations[MAX_EVENT_FRAMES + 1];
    uint64_t hash = 1;
    for (uint32_t i = 0; i < count; i++)
        hash = hash_step(hash, locations[i] = log_locate(log, frames[i]));
    uint32_t *id = id_map_slot(&ids, hash | 1);
    if (!*id) {
        locations_flush();
        event_begin(EVENT_event_stack);
        PUT(uint32_t, *id = ids.count);
        PUT(uint32_t, count);
        put_bytes(locations, count * sizeof *locations);
        event_send(STREAM_PROCESSES);
    }
    return *id;
}

uint32_t event_stack_id(struct log *log, struct cursor *in) {
    uint32_t count = MIN(cursor_left(in) / sizeof(loose_frame), MAX_EVENT_FRAMES + 1);
    const loose_frame *frames = (const void *)cursor_take(in, count * sizeof *frames);
    if (log->is_stalled) /* a frame's module may be behind the unfinished record */
        return locate(log, frames, count);
    /* Two hashes, since each step has to wait for the one before. */
    uint64_t even = hash_step(1, (uint64_t)log->image << 32), odd = ~even;
    for (uint32_t i = 1; i < count; i += 2) {
        even = hash_step(even, frames[i - 1]);
        odd = hash_step(odd, frames[i]);
    }
    if (count % 2)
        even = hash_step(even, frames[count - 1]);
    uint64_t key = hash_step(hash_step(even, count), odd);
    struct id_entry *entry = &recent[key % RECENT_STACKS];
    if (entry->key != key || !entry->id)
        *entry = (struct id_entry){key, locate(log, frames, count)};
    return entry->id;
}
