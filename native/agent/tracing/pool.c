#include "pool.h"

#include <linux/prctl.h>

#include "base/arena.h"
#include "image/channel.h"
#include "image/config.h"
#include "image/image.h"

#define MAX_CHUNKS (SEGMENT_MAX_BYTES / CHUNK_BYTES) /* a segment has no room for more */
#define OWNERS_CHECKED 2

static struct chunk **chunks; /* an entry is NULL until it is filled, or for good if that failed */
static uint32_t chunk_count;
/* Sealed, and not yet used again. The limit is on these, so idle threads do not use it up. */
static int32_t spent;

void pool_begin_image(void) {
    chunks = NULL;
    chunk_count = spent = 0;
}

/* The lowest, which is the likeliest to be in the cache. */
static struct chunk *take_free(void) {
    for (uint32_t i = 0; (int32_t)PEEK(segment->free_chunks) > 0 && i < LOAD(chunk_count); i++) {
        struct chunk *chunk = LOAD(chunks[i]);
        uint32_t state = chunk ? LOAD(chunk->state) : 0;
        if (state % CHUNK_STATES == CHUNK_FREE && SWAP_IF(chunk->state, state, state + 1)) {
            FETCH_ADD(spent, -1);
            FETCH_ADD(segment->free_chunks, -1);
            return chunk;
        }
    }
    return NULL;
}

/* Nothing runs when a thread exits, so its last chunk is sealed by whoever next needs one. */
static void seal_orphans(void) {
    static uint32_t cursor;
    uint32_t count = LOAD(chunk_count);
    for (uint32_t tries = 0, checked = 0; tries < MIN(count, 64) && checked < OWNERS_CHECKED;
         tries++) {
        struct chunk *chunk = LOAD(chunks[FETCH_ADD(cursor, 1) % count]);
        uint32_t state = chunk ? LOAD(chunk->state) : 0;
        if (state % CHUNK_STATES != CHUNK_OPEN)
            continue;
        checked++;
        if (SYS(tgkill, image->pid, PEEK(chunk->tid), 0) == -ESRCH &&
            SWAP_IF(chunk->state, state, state - CHUNK_OPEN + CHUNK_SEALED))
            FETCH_ADD(spent, 1);
    }
}

static bool is_at_limit(void) {
    return PEEK(spent) >= (int32_t)config.chunk_limit;
}

static struct chunk *take_new(bool is_first) {
    if (!is_first && is_at_limit())
        return NULL;
    if (!LOAD(chunks))
        (void)SWAP_IF(chunks, NULL, arena_take(MAX_CHUNKS * sizeof *chunks));
    if (!LOAD(chunks))
        return NULL;
    seal_orphans();
    struct chunk *chunk = channel_claim(sizeof *chunk, NULL);
    if (!chunk)
        return NULL;
    channel_commit(&chunk->header, RECORD_CHUNK);
    STORE(chunks[FETCH_ADD(chunk_count, 1)], chunk);
    return chunk;
}

bool pool_is_exhausted(void) {
    return (int32_t)PEEK(segment->free_chunks) <= 0 && is_at_limit();
}

void pool_seal(struct chunk *chunk) {
    FETCH_ADD(spent, 1);
    STORE(chunk->state, PEEK(chunk->state) - CHUNK_OPEN + CHUNK_SEALED);
}

struct chunk *pool_take(int tid, bool is_first) {
    struct chunk *chunk = take_free();
    if (!chunk && !(chunk = take_new(is_first)))
        return NULL;
    POKE(chunk->tid, tid > 0 ? tid : image->pid);
    chunk->used = chunk->name[0] = 0;
    SYS(prctl, PR_GET_NAME, chunk->name);
    STORE(chunk->state, PEEK(chunk->state) - CHUNK_TAKEN + CHUNK_OPEN);
    return chunk;
}
