#include "refusals.h"

#include <sys/resource.h>

#include "base/arena.h"
#include "base/deep.h"
#include "base/proc.h"
#include "base/text.h"
#include "elf/object.h"
#include "image/channel.h"
#include "image/image.h"

/* An allocator asks the kernel for more than it was asked for. */
#define PADDING (8u << 20)

/* The segment's windows double, so together they are at most four times what is in use. */
static uint64_t own_bytes(void) {
    struct range agent = object_range(object_agent());
    uint64_t bytes = agent.end - agent.begin + MAX(4ull * channel_log_end(), SEGMENT_FIRST_WINDOW);
    for (const struct arena_chunk *chunk = LOAD(arena_chunks); chunk; chunk = chunk->next)
        bytes += chunk->size;
    return bytes;
}

/* `used` is 0 if it is not known. */
static bool is_to_blame(uint64_t limit, uint64_t used, uint64_t size) {
    return limit != UINT64_MAX && size < limit &&
           (!used || (used + size + PADDING > limit && used + size <= limit + own_bytes()));
}

static void judge(void *context) {
    enum { TOTAL, DATA = 5, FIELDS };
    size_t size = *(const size_t *)context;
    uint64_t space = sys_limit(RLIMIT_AS), data = sys_limit(RLIMIT_DATA), pages[FIELDS] = {0};
    char buffer[256];
    struct lines statm;
    if (MIN(space, data) != UINT64_MAX &&
        lines_open(&statm, PROC_SELF "statm", buffer, sizeof buffer)) {
        const char *at = lines_next(&statm);
        for (size_t i = 0; at && *at && i < FIELDS; i++, at += *at == ' ')
            pages[i] = text_number(&at, 10);
        lines_close(&statm);
    }
    if (is_to_blame(space, pages[TOTAL] * page_size, size) ||
        is_to_blame(data, pages[DATA] * page_size, size))
        channel_note_blind(CAUSE_CROWDED_OUT);
}

uintptr_t refusals_note(size_t size) {
    if (size && PEEK(channel_blind) != CAUSE_CROWDED_OUT && PEEK(image->ticket) != TICKET_OFF &&
        image_begin())
        deep_call(judge, &size);
    return 0;
}
