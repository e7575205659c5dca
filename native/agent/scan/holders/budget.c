#include "budget.h"

#include "heap/mappings.h"
#include "image/channel.h"
#include "image/clock.h"
#include "image/config.h"
#include "image/image.h"
#include "variables.h"

/* An estimate, so that the answer for one heap does not depend on how busy the machine is. */
#define BASE_NS 300000
#define BLOCK_NS 150
#define POINTER_NS 40
#define THREAD_NS 30000
#define BYTES_PER_NS 2
/* After an attach, all memory is read twice, and may be full of small blocks. */
#define OLDER_WEIGHT 4

#define SHARE_OF_LIFE 100
/* Beside that, for the program that the user has named. A build's thousands of others get none. */
#define GRANT_NS 15000000
/* Each of a large parent's children must not walk all that it has inherited. */
#define FEW_OLDER 1024
#define OLDER_FOR_EACH_OWN 4

static uint64_t share_of_life(void) {
    uint64_t began = ((const struct image_record *)segment->log)->time_ns, now = clock_stamp();
    return began && now > began ? (now - began) / SHARE_OF_LIFE : 0;
}

/* The verdicts may need few of them, or only the pages written since a fork. Holders need all. */
static uint64_t bytes_of_roots(void) {
    size_t count;
    uint64_t bytes = variables_bytes();
    for (const struct mapping *each = mappings_all(&count); count--; each++)
        bytes += each->owner == MAPPED_BY_PROGRAM ? each->range.end - each->range.begin : 0;
    return channel_blind ? OLDER_WEIGHT * segment->final_rss : MIN(bytes, segment->final_rss);
}

bool budget_allows(const struct roots *roots, enum holders_moment moment, size_t *older) {
    const struct marker *marker = roots->marker;
    *older = SIZE_MAX;
    if (moment == HOLDERS_AT_EXEC)
        return false;
    if (image->is_copy || config.flags & CONFIG_HOLDERS)
        return true;
    if (moment == HOLDERS_WHILE_LIVE) /* in place, with the program's threads waiting */
        return false;
    uint64_t cost = BASE_NS + BLOCK_NS * (uint64_t)marker->block_count +
                    POINTER_NS * marker->pointer_count +
                    THREAD_NS * (uint64_t)roots->stacks->living_count +
                    (marker->byte_count + bytes_of_roots()) / BYTES_PER_NS;
    uint64_t share = share_of_life();
    if (!channel_blind)
        *older = FEW_OLDER + OLDER_FOR_EACH_OWN * marker->block_count +
                 MIN(share / BLOCK_NS, SIZE_MAX / 2);
    return cost <= share + (lineage.is_named ? GRANT_NS : 0);
}
