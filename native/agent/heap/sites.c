#include "sites.h"

#include "allocator.h"
#include "base/arena.h"
#include "base/text.h"

#define FIRST_SLOTS 64
#define FIRST_BATCH 8
#define LARGEST_BATCH 256
#define SITE_LIMIT (1u << SITE_BITS)

static union {
    struct site_table table;
    char room[sizeof(struct site_table) + sizeof(struct site_entry)];
} no_sites;

struct site_table *site_table = &no_sites.table;
uint32_t first_site = 1, next_site = 1;
bool sites_pass_through_allocator;

static struct lock lock;
enum { FROM_ALLOCATOR = 1, FROM_ITS_CONSTRUCTOR = 2, FROM_POOL = 4, ORIGINS_PER_BYTE = 2 };
static uint8_t *origins; /* those bits for each site */

void sites_begin_image(void) {
    site_table = &no_sites.table;
    first_site = next_site;
    lock_release(&lock);
}

void sites_forget(void) {
    arena_discard(site_table->entries, (site_table->mask + 1) * sizeof(struct site_entry));
    for (struct thread *thread = threads; thread; thread = thread->next)
        arena_discard(thread->cells, thread->cell_capacity * sizeof *thread->cells);
}

static size_t table_size(size_t slots) {
    return sizeof(struct site_table) + slots * sizeof(struct site_entry);
}

/* Returns the table to add to, or NULL. A signal handler that forks may replace `site_table` at any
 * moment, lock or no lock. */
static struct site_table *make_room(void) {
    struct site_table *old = LOAD(site_table);
    if (old->count < old->mask / 2)
        return old;
    size_t slots = MAX(FIRST_SLOTS, 4 * (old->mask + 1));
    struct site_table *table = arena_take(table_size(slots));
    if (!table)
        return NULL;
    table->mask = slots - 1;
    table->count = old->count;
    for (size_t i = 0; i <= old->mask; i++)
        if (old->entries[i].hash)
            *site_slot(table, old->entries[i].hash) = old->entries[i];
    SWAP_IF(site_table, old, table);
    arena_discard(old->entries, (old->mask + 1) * sizeof(struct site_entry));
    return table;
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
    if (!LOAD(origins))
        SWAP_IF(origins, NULL, arena_take(SITE_LIMIT / ORIGINS_PER_BYTE));
    if (origins)
        __atomic_fetch_or(&origins[site / ORIGINS_PER_BYTE], bits << site % ORIGINS_PER_BYTE * 4,
                          __ATOMIC_RELAXED);
}

static void note_allocator_frames(const struct frame *frames, uint32_t count, uint32_t site) {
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
    return origins[site / ORIGINS_PER_BYTE] >> site % ORIGINS_PER_BYTE * 4;
}

bool site_is_from_allocator(uint32_t site) {
    return origins ? origin_of(site) & FROM_ALLOCATOR : sites_pass_through_allocator;
}

bool site_sets_up_allocator(uint32_t site) {
    return origins && allocator.is_well_known && origin_of(site) & FROM_ITS_CONSTRUCTOR;
}

bool site_is_of_pool(uint32_t site) {
    return origins && origin_of(site) & FROM_POOL;
}

static uint32_t log_site(struct thread *thread, const struct frame *top, enum hook hook) {
    const struct frame *frames = thread->walker.frames + 1;
    uint32_t count = top + 1 - frames, kept = 0;
    if (count > thread->logged_capacity) {
        uint64_t *logged = enlarge(thread->logged, &thread->logged_capacity, count, sizeof *logged);
        if (!logged)
            return 0;
        thread->logged = logged;
    }
    while (kept < MIN(count, thread->logged_count) && thread->logged[kept] == frames[kept].frame)
        kept++;

    if (thread_is_stale(thread))
        return 0;
    uint32_t site = PEEK(next_site) < SITE_LIMIT ? FETCH_ADD(next_site, 1) : SITE_LIMIT;
    struct site_record *record =
        site < SITE_LIMIT ? channel_claim(sizeof *record + 8 * (count - kept), NULL) : NULL;
    if (!record)
        return 0;
    record->site = site;
    record->thread = thread->record;
    record->kept = kept;
    record->fresh = count - kept;
    record->allocator = hook;
    record->end = thread->walker.end;
    for (uint32_t i = kept; i < count; i++)
        record->frames[i - kept] = thread->logged[i] = frames[i].frame;
    thread->logged_count = count;
    channel_commit(&record->header, RECORD_SITE);
    note_allocator_frames(frames, count, site);
    if (hook == HOOK_FORKTAIL_ALLOC)
        note_origin(site, FROM_POOL);
    return site;
}

/* Nobody waits long for the lock: without it, the stack gets a site that is not in the table, and
 * reports merge sites that have the same stack. */
uint32_t site_add(struct thread *thread, const struct frame *top, uint64_t hash, enum hook hook) {
    if (!lock_take(&lock, SECOND_NS / 200))
        return log_site(thread, top, hook);
    uint32_t site = site_known(hash);
    struct site_table *table = site ? NULL : make_room();
    if (table && (site = log_site(thread, top, hook))) {
        struct site_entry *entry = site_slot(table, hash);
        POKE(entry->site, site);
        __atomic_thread_fence(__ATOMIC_RELEASE);
        POKE(entry->hash, hash);
        table->count++;
    }
    lock_release(&lock);
    return site;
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
    STORE(cell->site, site);
    return cell;
}
