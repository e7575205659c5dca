/* Sites: one number for each distinct stack, and one cell of counters for each thread that uses it.
 *
 * A site is known by a 64-bit hash of its stack. Among a million sites, the odds that any two are
 * confused are about 1 in 30 million. Its record has only the frames that earlier ones lack.
 *
 * There is no lock, which a jump out of a signal handler could leave held. Numbers go on rising in
 * a fork child, which is how it tells its own blocks from inherited ones. Call only with the
 * thread's state entered. */
#pragma once

#include "allocators.h"
#include "image/channel.h"
#include "thread.h"

struct site_entry {
    uint64_t hash WIDE_ALIGNED;
    uint32_t site;
    int32_t likely_cell; /* its first thread's, from `segment`; only ever prefetched */
};

struct site_table {
    size_t mask;
    size_t count;
    _Alignas(64) struct site_entry entries[];
};

extern HIDDEN struct site_table *site_table;
extern HIDDEN uint32_t first_site, next_site;

void sites_begin_image(void);

/* Gives back the memory of this image's tables. Call with the other threads stopped. */
void sites_forget(void);

struct stack {
    const struct frame *frames; /* outermost first */
    uint32_t count;
    enum stack_end end;
};

/* Where a call has come from. */
struct sighting {
    uint32_t site;
    bool is_nested;  /* from the allocator itself, and so it has no site */
    bool is_pythons; /* its site depends on more than the native stack, and must have no memo */
};

/* These return 0 or NULL when a table is full, or the state is stale. */
uint32_t site_add(struct thread *thread, struct stack stack, uint64_t hash, enum hook hook);
uint32_t site_add_walked(struct thread *thread, const struct frame *top, uint64_t hash,
                         enum hook hook);
struct cell *cell_add(struct thread *thread, uint32_t site);

/* Whether the allocator's library is on the stack of this site, or of any. */
bool site_is_from_allocator(uint32_t site);
extern bool sites_pass_through_allocator;

/* Whether it is in a well-known allocator's constructor, whose blocks are no leak of the program's.
 */
bool site_sets_up_allocator(uint32_t site);

/* Whether its blocks are a pool's, by FORKTAIL_ALLOC. */
bool site_is_of_pool(uint32_t site);

/* Whether they are known to be from new[]. The C++ runtime's passes for malloc. */
bool site_is_array(uint32_t site);

/* A byte for each site, or NULL while all would be 0. The low half is for the questions above. */
extern HIDDEN uint8_t *site_origins;
#define BARRED_SHIFT 4
#define FROM_PYMALLOC 0x80 /* above the families */

/* Whether its blocks are in the arenas of Python's own allocator. */
ALWAYS_INLINE bool site_is_pymallocs(uint32_t site) {
    return site_origins && PEEK(site_origins[site]) & FROM_PYMALLOC;
}

/* The families that must not free its blocks, and how one stops being among those. */
ALWAYS_INLINE unsigned site_bars(uint32_t site) {
    return site_origins ? PEEK(site_origins[site]) >> BARRED_SHIFT : 0;
}

void site_admit(uint32_t site, unsigned family);

/* An outgrown table reads as zeros, which is a miss. */
ALWAYS_INLINE struct site_entry *site_slot(struct site_table *table, uint64_t hash) {
    size_t mask = PEEK(table->mask);
    for (size_t index = hash;; index++) {
        struct site_entry *entry = &table->entries[index & mask];
        if (likely(PEEK(entry->hash) == hash) || !PEEK(entry->site))
            return entry;
    }
}

ALWAYS_INLINE uint32_t site_in(const struct site_entry *entry, uint64_t hash) {
    bool is_found = PEEK(entry->hash) == hash;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return likely(is_found) ? PEEK(entry->site) : 0;
}

ALWAYS_INLINE uint32_t site_for(struct thread *thread, const struct frame *top, enum hook hook) {
    uint64_t hash = top->hash + hook;
    const struct site_entry *entry = site_slot(LOAD(site_table), hash);
    /* Among many sites, the way through the thread's own list is two more misses in a row. */
    __builtin_prefetch((const void *)((uintptr_t)segment + PEEK(entry->likely_cell)), 1);
    uint32_t site = site_in(entry, hash);
    return likely(site) ? site : site_add_walked(thread, top, hash, hook);
}

/* Call before changing a cell. */
ALWAYS_INLINE void cell_keep_peak(struct cell *cell) {
    uint64_t epoch = PEEK(segment->peak_epoch);
    if (cell->epoch != epoch) {
        cell->at_peak = cell->live_bytes;
        cell->epoch = epoch;
    }
}

/* The thread's cell for one of this image's sites, if it has one. */
ALWAYS_INLINE struct cell *cell_known(const struct thread *thread, uint32_t site) {
    uint32_t index = site - first_site;
    return likely(index < thread->cell_capacity) ? thread->cells[index] : NULL;
}

ALWAYS_INLINE struct cell *cell_for(struct thread *thread, uint32_t site) {
    struct cell *cell = cell_known(thread, site);
    return likely(cell) ? cell : cell_add(thread, site);
}
