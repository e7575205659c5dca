#include "stacks.h"

#include <string.h>

#include "allocators.h"
#include "output/binaries.h"
#include "output/trace.h"

/* A batch starts with a whole stack, and goes on for at least as many bytes again. */
#define LEAST_BATCH_BYTES (24u << 10)
#define SITE_BYTES 9
#define BATCH_SITES (STACK_MAX_FRAMES * sizeof(uint32_t) / SITE_BYTES + 2)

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
    uint32_t image, count, kind_count, length;
    struct kind {
        uint16_t allocator, ending;
    } kinds[UINT8_MAX];
    uint32_t site[BATCH_SITES];
    uint8_t kind[BATCH_SITES];
    uint16_t kept[BATCH_SITES], fresh[BATCH_SITES];
    uint32_t frames[3 * STACK_MAX_FRAMES];
} batch;

const char *stacks_allocator_name(unsigned hook) {
    return hook < COUNT_OF(allocator_names) ? allocator_names[hook] : "";
}

const char *stacks_ending_name(enum stack_end end) {
    return ending_names[end];
}

static uint8_t kind_index(struct kind kind) {
    uint32_t index = 0;
    while (index < batch.kind_count && memcmp(&batch.kinds[index], &kind, sizeof kind))
        index++;
    if (index == batch.kind_count)
        batch.kinds[batch.kind_count++] = kind;
    return index;
}

static bool is_full(void) {
    size_t first = batch.fresh[0] * sizeof *batch.frames;
    size_t rest = batch.length * sizeof *batch.frames - first + batch.count * SITE_BYTES;
    return rest >= MAX(first, LEAST_BATCH_BYTES) || batch.kind_count == COUNT_OF(batch.kinds);
}

void stacks_add(uint32_t image, struct site site, const uint32_t *frames, size_t kept) {
    kept = batch.count ? kept : 0;
    size_t fresh = site.depth - kept;
    memcpy(batch.frames + batch.length, frames + kept, fresh * sizeof *frames);
    batch.image = image;
    batch.length += fresh;
    batch.site[batch.count] = site.number;
    batch.kind[batch.count] = kind_index((struct kind){site.allocator, site.end});
    batch.kept[batch.count] = kept;
    batch.fresh[batch.count++] = fresh;
    if (is_full())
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
    batch.count = batch.kind_count = batch.length = 0;
}
