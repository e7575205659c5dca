#include "tally.h"

#include "heap/sites.h"

ALWAYS_INLINE struct site_verdicts *tally_for(struct marker *marker, uint32_t site) {
    uint32_t *index = &marker->tally_of_site[site - first_site];
    if (!*index) {
        marker->tallies[marker->tally_count].site = site;
        *index = ++marker->tally_count;
    }
    return &marker->tallies[*index - 1];
}

void tally_holder(struct marker *marker, uint32_t site, uint32_t holder) {
    uint32_t *holders = tally_for(marker, site)->holders;
    size_t i = 0;
    while (i < HOLDERS && holders[i] && holders[i] != holder)
        i++;
    holders[MIN(i, HOLDERS - 1)] = i < HOLDERS ? holder : HOLDERS_TOO_MANY;
}

void tally_take_back(struct marker *marker, const struct block *block) {
    struct site_verdicts *tally = tally_for(marker, site_of(block));
    tally->bytes[VERDICT_REACHABLE] -= block->size;
    tally->blocks[VERDICT_REACHABLE]--;
}

static bool count_and_clear(const struct block *block, void *marker) {
    if (image_owns(site_of(block))) {
        struct site_verdicts *tally = tally_for(marker, site_of(block));
        enum verdict verdict = mark_of(block);
        if (verdict != VERDICT_REACHABLE && site_sets_up_allocator(site_of(block)))
            verdict = VERDICT_REACHABLE;
        tally->bytes[verdict] += block->size;
        tally->blocks[verdict]++;
        set_mark(block, VERDICT_LOST);
    }
    return true;
}

void tally_marks(struct marker *marker) {
    blocks_each(EVERYWHERE, count_and_clear, marker);
}
