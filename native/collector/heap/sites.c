#include "sites.h"

#include <string.h>

#include "allocators.h"
#include "base/chunk.h"
#include "stacks.h"

#define LEAST_WAITING 4096
#define UNTOLD 1u /* in a site's offset: this chunk lacks its stack */

/* One record's own frames, in the tree of the waiting sites and of all that they build on. */
struct branch {
    uint32_t offset;
    struct site site;
    uint16_t kept;
    uint32_t base;
    uint32_t parent, first_child, next_sibling; /* 0 is the root, or none */
    uint32_t needed;                            /* how deep it is wanted */
    bool is_waiting;
};

static struct branch *branches;
static size_t branch_count, branch_capacity;
static struct id_map by_offset;

/* Returns false unless the log has a sound site_record at `offset`, which ends before `limit`. */
static bool copy_head(const struct log *log, uint32_t offset, uint32_t limit,
                      struct site_record *site) {
    if (offset % 8 || offset >= limit || limit - offset < sizeof *site)
        return false;
    memcpy(site, log_at(log, offset), sizeof *site);
    SIGNAL_FENCE(); /* the copy is what counts: the compiler may not go back to the original */
    return site->header.type == RECORD_SITE && site->kept + site->fresh <= STACK_MAX_FRAMES &&
           site->fresh <= (limit - offset - sizeof *site) / sizeof *site->frames && site->site &&
           !(site->site >> SITE_BITS) && site->allocator < HOOK_COUNT &&
           site->end < STACK_END_COUNT;
}

static uint32_t add_branch(const struct log *log, uint32_t offset, uint32_t limit) {
    struct site_record site;
    if (!copy_head(log, offset, limit, &site))
        return 0;
    RESERVE(branches, branch_capacity, branch_count + 1);
    branches[branch_count] =
        (struct branch){offset,
                        {site.site, site.allocator, site.end, site.kept + site.fresh},
                        site.kept,
                        .base = site.base};
    *id_map_slot(&by_offset, offset) = branch_count;
    return branch_count++;
}

/* Finds each branch's parent, and adds those that were written before. Returns how many frames of
 * theirs must be written again. A branch whose base is unsound is left with no way to the root. */
static size_t add_parents(const struct log *log) {
    size_t borrowed = 0;
    for (size_t i = 1; i < branch_count; i++) {
        uint32_t kept = branches[i].kept, base = branches[i].base;
        if (!kept || !base)
            continue;
        uint32_t number = id_map_find(&by_offset, base);
        if (!number && !(number = add_branch(log, base, branches[i].offset)))
            continue;
        struct branch *parent = &branches[number];
        if (parent->kept >= kept || parent->site.depth < kept)
            continue;
        branches[i].parent = number;
        uint32_t before = MAX(parent->needed, parent->kept);
        parent->needed = MAX(before, kept);
        borrowed += parent->needed - before;
    }
    return borrowed;
}

/* Children come deepest first, so that each finds its outer frames left by the one before. */
static void link_children(void) {
    static uint32_t at_depth[STACK_MAX_FRAMES + 1];
    uint32_t deepest = 0;
    for (size_t i = 1; i < branch_count; i++) {
        struct branch *branch = &branches[i];
        if (branch->kept && !branch->parent)
            continue;
        branch->next_sibling = at_depth[branch->kept];
        at_depth[branch->kept] = i;
        deepest = MAX(deepest, branch->kept);
    }
    for (uint32_t depth = 0; depth <= deepest; depth++) {
        for (uint32_t number; (number = at_depth[depth]);) {
            struct branch *branch = &branches[number], *parent = &branches[branch->parent];
            at_depth[depth] = branch->next_sibling;
            branch->next_sibling = parent->first_child;
            parent->first_child = number;
        }
    }
}

static uint32_t next_in_tree(uint32_t number) {
    if (branches[number].first_child)
        return branches[number].first_child;
    while (number && !branches[number].next_sibling)
        number = branches[number].parent;
    return branches[number].next_sibling;
}

static void write_tree(struct log *log) {
    static uint32_t frames[STACK_MAX_FRAMES];
    uint32_t written = 0; /* how many of them the last stack had too */
    for (uint32_t number = 0; (number = next_in_tree(number));) {
        const struct branch *branch = &branches[number];
        const struct site_record *shared = log_at(log, branch->offset);
        for (uint32_t i = branch->kept; i < branch->needed; i++)
            frames[i] = log_locate(log, PEEK(shared->frames[i - branch->kept]));
        written = MIN(written, branch->kept);
        if (branch->is_waiting) {
            stacks_add(log->image, branch->site, frames, written);
            written = branch->needed;
        }
    }
    stacks_flush();
}

void sites_write(struct log *log) {
    struct extents *waiting = &log->waiting_sites;
    if (!waiting->count)
        return;
    branch_count = 1;
    RESERVE(branches, branch_capacity, branch_count);
    *branches = (struct branch){0};
    for (const struct extent *each = waiting->items; each < waiting->items + waiting->count;
         each++) {
        uint32_t number = add_branch(log, each->offset, each->offset + each->size);
        if (number) {
            branches[number].needed = branches[number].site.depth;
            branches[number].is_waiting = true;
        }
    }
    log->borrowed_frames = add_parents(log);
    link_children();
    write_tree(log);
    id_map_clear(&by_offset);
    waiting->count = 0;
}

void sites_read(struct log *log, uint32_t size) {
    struct site_record site;
    if (!copy_head(log, log->next, log->next + size, &site))
        return;
    log->first_site = log->first_site ? MIN(log->first_site, site.site) : site.site;
    log->last_site = MAX(log->last_site, site.site);
    extents_add(&log->waiting_sites, log->next, size);
    if (this_chunk.serial)
        *id_map_slot(&log->site_offsets, site.site) = log->next;
    if (log->waiting_sites.count >= MAX(LEAST_WAITING, log->borrowed_frames))
        sites_write(log);
}

void sites_begin_chunk(struct log *log) {
    struct id_map *offsets = &log->site_offsets;
    for (size_t i = 0; offsets->entries && i <= offsets->mask; i++)
        if (offsets->entries[i].key)
            offsets->entries[i].id |= UNTOLD;
}

void sites_recall(struct log *log, uint32_t site) {
    uint32_t offset = site ? id_map_find(&log->site_offsets, site) : 0;
    if (!(offset & UNTOLD))
        return;
    *id_map_slot(&log->site_offsets, site) = offset -= UNTOLD;
    extents_add(&log->waiting_sites, offset, log->next - offset);
}
