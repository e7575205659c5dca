#include "stacks.h"

#include <string.h>

#include "allocators.h"
#include "output/binaries.h"
#include "output/trace.h"

#define BATCH_SITES 1024
#define BATCH_FRAMES 6144

static const char *const allocator_names[] = {
#define X(name, ...) #name,
    ALLOCATOR_HOOKS(X) OTHER_HOOKS(X)
#undef X
};

static const char *const ending_names[] = {
#define X(name, text) text,
    STACK_ENDS(X)
#undef X
};

static struct {
    uint32_t image, count, kind_count, length, previous_count;
    struct kind {
        uint16_t allocator, ending;
    } kinds[UINT8_MAX];
    uint32_t site[BATCH_SITES];
    uint8_t kind[BATCH_SITES];
    uint16_t kept[BATCH_SITES], fresh[BATCH_SITES];
    uint32_t frames[BATCH_FRAMES + STACK_MAX_FRAMES], previous[STACK_MAX_FRAMES];
} batch;

static uint8_t kind_index(struct kind kind) {
    uint32_t index = 0;
    while (index < batch.kind_count && memcmp(&batch.kinds[index], &kind, sizeof kind))
        index++;
    if (index == batch.kind_count)
        batch.kinds[batch.kind_count++] = kind;
    return index;
}

void stacks_add(uint32_t image, const struct site_record *site, const uint32_t *frames,
                size_t count) {
    if (site->allocator >= HOOK_COUNT || site->end >= COUNT_OF(ending_names))
        return;
    size_t kept = 0, shared = MIN(count, batch.previous_count);
    while (kept + 8 <= shared && !memcmp(frames + kept, batch.previous + kept, 8 * sizeof *frames))
        kept += 8;
    while (kept < shared && frames[kept] == batch.previous[kept])
        kept++;
    size_t fresh = count - kept;
    memcpy(batch.frames + batch.length, frames + kept, fresh * sizeof *frames);
    memcpy(batch.previous + kept, frames + kept, fresh * sizeof *frames);
    batch.image = image;
    batch.length += fresh;
    batch.previous_count = count;
    batch.site[batch.count] = site->site;
    batch.kind[batch.count] = kind_index((struct kind){site->allocator, site->end});
    batch.kept[batch.count] = kept;
    batch.fresh[batch.count++] = fresh;
    if (batch.count == BATCH_SITES || batch.length >= BATCH_FRAMES ||
        batch.kind_count == COUNT_OF(batch.kinds))
        stacks_flush();
}

void stacks_flush(void) {
    if (!batch.count)
        return;
    locations_flush();
    event_begin(EVENT_stacks);
    PUT(uint32_t, batch.image);
    PUT(uint32_t, batch.kind_count);
    for (size_t i = 0; i < batch.kind_count; i++)
        put_string(allocator_names[batch.kinds[i].allocator]);
    for (size_t i = 0; i < batch.kind_count; i++)
        put_string(ending_names[batch.kinds[i].ending]);
    PUT(uint32_t, batch.count);
    put_bytes(batch.site, batch.count * sizeof *batch.site);
    put_bytes(batch.kind, batch.count * sizeof *batch.kind);
    put_bytes(batch.kept, batch.count * sizeof *batch.kept);
    put_bytes(batch.fresh, batch.count * sizeof *batch.fresh);
    PUT(uint32_t, batch.length);
    put_bytes(batch.frames, batch.length * sizeof *batch.frames);
    event_send(STREAM_HEAP);
    batch.count = batch.kind_count = batch.length = batch.previous_count = 0;
}
