#include "sites.h"

#include "allocator.h"
#include "base/arena.h"
#include "base/deep.h"
#include "base/text.h"
#include "bulk_frees.h"
#include "families.h"
#include "python_origins.h"

#define FIRST_SLOTS 64
#define SLOTS_OF_HUGE_PAGES (1u << 18)
#define FIRST_BATCH 8
#define LARGEST_BATCH 256
#define SITE_LIMIT (1u << SITE_BITS)
/* A thread remembers one frame for each depth, which is no help when it turns from one deep stack
 * to another. So the table also has a record for every so many frames of a deep stack. */
#define FIRST_MILESTONE 128
#define MILESTONE_FRAMES 16

static union {
    struct site_table table;
    char room[sizeof(struct site_table) + sizeof(struct site_entry)];
} no_sites;

struct site_table *site_table = &no_sites.table;
uint32_t first_site = 1, next_site = 1;
bool sites_pass_through_allocator;

enum { FROM_ALLOCATOR = 1, FROM_ITS_CONSTRUCTOR = 2, FROM_POOL = 4, FROM_NEW_ARRAY = 8 };
uint8_t *site_origins;

void sites_begin_image(void) {
    site_table = &no_sites.table;
    first_site = next_site;
}

void sites_forget(void) {
    arena_discard(site_table->entries, (site_table->mask + 1) * sizeof(struct site_entry));
    for (struct thread *thread = threads; thread; thread = thread->next)
        arena_discard(thread->cells, thread->cell_capacity * sizeof *thread->cells);
}

static size_t table_size(size_t slots) {
    return sizeof(struct site_table) + slots * sizeof(struct site_entry);
}

/* A slot is taken by its number, and can be found once it has its hash. Returns the site that
 * stands for the hash, which is another if some thread was quicker. */
static uint32_t insert(struct site_table *table, uint64_t hash, uint32_t site,
                       int32_t likely_cell) {
    for (;;) {
        struct site_entry *entry = site_slot(table, hash);
        if (SWAP_IF(entry->site, 0, site)) {
            POKE(entry->likely_cell, likely_cell);
            POKE(entry->hash, hash);
            return site;
        }
        uint32_t earlier = site_in(entry, hash);
        if (earlier)
            return earlier;
    }
}

/* What other threads add to the old table meanwhile is lost. */
static void grow(void *context) {
    struct site_table *old = context;
    size_t slots = MAX(FIRST_SLOTS, 4 * (old->mask + 1));
    void *(*take)(size_t) = slots < SLOTS_OF_HUGE_PAGES ? arena_take : arena_take_dense;
    struct site_table *table = LOAD(site_table) == old ? take(table_size(slots)) : NULL;
    if (!table)
        return;
    table->mask = slots - 1;
    for (const struct site_entry *entry = old->entries; entry <= old->entries + old->mask;
         entry++) {
        struct site_entry copy = {PEEK(entry->hash), PEEK(entry->site), PEEK(entry->likely_cell)};
        if (copy.hash && copy.site) {
            *site_slot(table, copy.hash) = copy;
            table->count++;
        }
    }
    struct site_table *unused = SWAP_IF(site_table, old, table) ? old : table;
    arena_discard(unused->entries, (unused->mask + 1) * sizeof(struct site_entry));
}

/* Returns a table that has room for one more, or NULL. Whoever half fills it makes a larger one.
 * That thread may be stopped or jump away, so every so often another tries too, and at last all. */
static struct site_table *make_room(void) {
    for (;;) {
        struct site_table *table = LOAD(site_table);
        size_t mask = table->mask, count = FETCH_ADD(table->count, 1);
        bool is_full = count >= mask - mask / 8;
        if (is_full || (count > mask / 2 && count % (mask / 8 + 1) == 0))
            deep_call(grow, table);
        if (LOAD(site_table) == table)
            return is_full ? NULL : table;
    }
}

/* Returns a larger copy of a thread's own array, with room for `wanted` items, or NULL. */
static void *enlarge(void *array, uint32_t *capacity, size_t wanted, size_t item) {
    size_t larger = MAX(64, 4 * *capacity);
    while (larger < wanted)
        larger *= 2;
    uint64_t *copy = arena_take(larger * item), *old = array;
    if (!copy)
        return NULL;
    for (size_t i = 0; i < *capacity * item / sizeof *copy; i++)
        if (old[i]) /* so that a sparse array stays sparse */
            copy[i] = old[i];
    arena_discard(array, *capacity * item);
    *capacity = larger;
    return copy;
}

static bool is_in(const struct frame *frame, const struct module *module) {
    return module && frame->frame >> FRAME_MODULE_SHIFT == module->id;
}

static void note_origin(uint32_t site, unsigned bits) {
    if (!LOAD(site_origins))
        SWAP_IF(site_origins, NULL, arena_take(SITE_LIMIT));
    if (site_origins)
        __atomic_fetch_or(&site_origins[site], bits, __ATOMIC_RELAXED);
}

static NOINLINE void note_allocator_frames(const struct frame *frames, uint32_t count,
                                           uint32_t site) {
    const struct module *executable =
        allocator.helpers->end ? module_at(allocator.helpers->begin) : NULL;
    for (uint32_t i = 0; executable && i < count; i++)
        if (is_in(&frames[i], executable) &&
            allocator_owns(executable->bias + (frames[i].frame & FRAME_OFFSET_MASK)))
            note_origin(site, FROM_ITS_CONSTRUCTOR);
    for (const struct link_map *const *library = allocator.libraries; *library; library++) {
        const struct module *module = module_at((uintptr_t)(*library)->l_ld);
        for (uint32_t i = 0; i < count; i++) {
            if (!is_in(&frames[i], module))
                continue;
            POKE(sites_pass_through_allocator, true);
            bool constructor = i && is_in(&frames[i - 1], module_at(allocator.loader.begin));
            note_origin(site, FROM_ALLOCATOR | (constructor ? FROM_ITS_CONSTRUCTOR : 0));
            return;
        }
    }
}

static unsigned origin_of(uint32_t site) {
    return PEEK(site_origins[site]);
}

bool site_is_from_allocator(uint32_t site) {
    return site_origins ? origin_of(site) & FROM_ALLOCATOR : sites_pass_through_allocator;
}

bool site_sets_up_allocator(uint32_t site) {
    return site_origins && allocator.is_well_known && origin_of(site) & FROM_ITS_CONSTRUCTOR;
}

bool site_is_of_pool(uint32_t site) {
    return site_origins && origin_of(site) & FROM_POOL;
}

bool site_is_array(uint32_t site) {
    return site_origins && origin_of(site) & FROM_NEW_ARRAY;
}

void site_admit(uint32_t site, unsigned family) {
    __atomic_fetch_and(&site_origins[site], ~(family << BARRED_SHIFT), __ATOMIC_RELAXED);
}

static bool is_milestone(uint32_t depth) {
    return depth >= FIRST_MILESTONE && depth % MILESTONE_FRAMES == 0;
}

/* A site's key is its hash plus a hook. */
static uint64_t milestone_key(const struct frame *frame) {
    return frame->hash + HOOK_COUNT;
}

/* The record that has the last of these frames, with the same outer ones, or 0 if none is known. */
static uint32_t record_with(const struct thread *thread, const struct frame *frames,
                            uint32_t depth) {
    const struct logged_frame *logged = &thread->logged[depth - 1];
    if (logged->hash == frames[depth - 1].hash && logged->ticket == thread->home)
        return logged->record;
    uint64_t key = milestone_key(&frames[depth - 1]);
    return is_milestone(depth) ? site_in(site_slot(LOAD(site_table), key), key) : 0;
}

static void remember_frame(struct thread *thread, const struct frame *frames, uint32_t depth,
                           uint32_t record) {
    thread->logged[depth - 1] = (struct logged_frame){frames[depth - 1].hash, record, thread->home};
    struct site_table *table = is_milestone(depth) ? make_room() : NULL;
    if (table && !thread_is_stale(thread))
        insert(table, milestone_key(&frames[depth - 1]), record, 0);
}

/* A stack that is missing from the table gets a second site later, and reports merge the two. */
uint32_t site_add(struct thread *thread, struct stack stack, uint64_t hash, enum hook hook) {
    struct site_table *table = make_room();
    if (!table)
        return 0;
    const struct frame *frames = stack.frames;
    uint32_t count = stack.count, kept = count, base = 0, offset;
    if (count > thread->logged_capacity) {
        struct logged_frame *logged =
            enlarge(thread->logged, &thread->logged_capacity, count, sizeof *logged);
        if (!logged)
            return 0;
        thread->logged = logged;
    }
    while (kept && !(base = record_with(thread, frames, kept)))
        kept--;

    if (thread_is_stale(thread))
        return 0;
    uint32_t site = PEEK(next_site) < SITE_LIMIT ? FETCH_ADD(next_site, 1) : SITE_LIMIT;
    struct site_record *record =
        site < SITE_LIMIT ? channel_claim(sizeof *record + 8 * (count - kept), &offset) : NULL;
    if (!record)
        return 0;
    record->site = site;
    record->base = base;
    record->kept = kept;
    record->fresh = count - kept;
    record->allocator = hook;
    record->end = stack.end;
    for (uint32_t i = kept; i < count; i++)
        record->frames[i - kept] = frames[i].frame;
    channel_commit(&record->header, RECORD_SITE);
    note_allocator_frames(frames, count, site);
    bulk_note_site(site, hook);
    if (hook == HOOK_FORKTAIL_ALLOC)
        note_origin(site, FROM_POOL);
    if (hook >= HOOK__Znam && hook <= HOOK__ZnamSt11align_val_tRKSt9nothrow_t)
        note_origin(site, FROM_NEW_ARRAY);
    if (HOOK_IS_PYTHONS(hook))
        note_origin(site, FROM_PYMALLOC);
    if (PEEK(modules_interpreter) && count)
        python_origins_note(site, HOOK_IS_PYTHONS(hook), frames[count - 1].frame);
    unsigned barred = families_barred(hook, (frames + count - 1)->frame);
    if (barred)
        note_origin(site, barred << BARRED_SHIFT);
    /* Before milestones can outgrow this table. */
    site = insert(table, hash, site, (uintptr_t)thread->spare_cells - (uintptr_t)segment);
    for (uint32_t depth = kept + 1; depth <= count; depth++)
        remember_frame(thread, frames, depth, offset);
    return site;
}

uint32_t site_add_walked(struct thread *thread, const struct frame *top, uint64_t hash,
                         enum hook hook) {
    const struct walker *walker = &thread->walker;
    return site_add(thread, (struct stack){walker->frames + 1, top - walker->frames, walker->end},
                    hash, hook);
}

static bool take_batch(struct thread *thread) {
    uint32_t count = MIN(MAX(2 * thread->batch, FIRST_BATCH), LARGEST_BATCH), offset;
    struct record *record = channel_claim((count + 1) * sizeof(struct cell), &offset);
    if (!record)
        return false;
    channel_commit(record, RECORD_CELLS);
    thread->spare_cells = (struct cell *)((char *)record + (cells_begin(offset) - offset));
    thread->spare_count = thread->batch = count;
    return true;
}

struct cell *cell_add(struct thread *thread, uint32_t site) {
    uint32_t index = site - PEEK(first_site);
    if (index >= SITE_LIMIT || thread_is_stale(thread))
        return NULL;
    if (index >= thread->cell_capacity) {
        struct cell **cells =
            enlarge(thread->cells, &thread->cell_capacity, index + 1, sizeof *cells);
        if (!cells)
            return NULL;
        thread->cells = cells;
    }
    if (!thread->spare_count && !take_batch(thread))
        return NULL;
    struct cell *cell = thread->cells[index] = thread->spare_cells++;
    thread->spare_count--;
    cell->barred = site_bars(site);
    STORE(cell->site, site);
    return cell;
}
