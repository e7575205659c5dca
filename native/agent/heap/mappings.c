#include "mappings.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "allocator.h"
#include "base/arena.h"
#include "base/deep.h"
#include "base/text.h"
#include "heap.h"
#include "refusals.h"
#include "seeking.h"
#include "unknown.h"
#include "unwind/jit_files.h"

static struct lock lock;
static struct mapping *table;
static size_t used, capacity;

void mappings_begin_image(void) {
    if (lock.holder) {
        used = capacity = 0;
        lock_release(&lock);
    }
}

/* A thread that is stopped in the middle of a change keeps what it has. A stale entry is a root at
 * worst, since an attached process is blind. */
void mappings_forget(void) {
    if (!lock.holder)
        used = 0;
}

const struct mapping *mappings_all(size_t *count) {
    *count = lock.holder ? 0 : used;
    return table;
}

static void account(struct thread *thread, uint32_t site, int64_t bytes, int blocks, bool is_new) {
    struct cell *cell = thread && image_owns(site) ? cell_for(thread, site) : NULL;
    if (!cell)
        return;
    cell_keep_peak(cell);
    cell->live_bytes += bytes;
    cell->live_blocks += blocks;
    if (is_new) {
        cell->allocations++;
        cell->allocated_bytes += bytes;
    }
    FETCH_ADD(segment->mapped_bytes, bytes);
}

/* The first mapping that ends after `address`. */
static size_t search(uintptr_t address) {
    size_t low = 0, high = used;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool insert(size_t index, struct mapping mapping) {
    if (used == capacity) {
        size_t larger = MAX(32, 2 * capacity);
        struct mapping *copy = arena_take(larger * sizeof *copy);
        if (!copy)
            return false;
        memcpy(copy, table, used * sizeof *copy);
        arena_discard(table, capacity * sizeof *copy);
        table = copy;
        capacity = larger;
    }
    memmove(table + index + 1, table + index, (used++ - index) * sizeof *table);
    table[index] = mapping;
    return true;
}

/* Takes a range out of the table, and returns a mapping that had part of it. */
static struct mapping cut(struct thread *thread, struct range hole) {
    struct mapping found = {{0, 0}, 0, 0};
    for (size_t i = search(hole.begin); i < used && table[i].range.begin < hole.end;) {
        found = table[i];
        struct mapping after = {{hole.end, found.range.end}, found.site, found.owner};
        int pieces = found.range.begin < hole.begin;
        if (pieces)
            table[i++].range.end = hole.begin;
        else
            memmove(table + i, table + i + 1, (--used - i) * sizeof *table);
        pieces += hole.end < found.range.end && insert(i, after);
        int64_t gone = MIN(hole.end, found.range.end) - MAX(hole.begin, found.range.begin);
        account(thread, found.site, -gone, pieces - 1, false);
    }
    return found;
}

struct change {
    struct thread *thread;
    struct range range;
    const struct mapping *mapping;
    bool is_new;
    struct mapping old;
};

static void make_change(void *context) {
    struct change *change = context;
    const struct mapping *mapping = change->mapping;
    struct range range = change->range;
    if (!lock_take(&lock, SECOND_NS)) {
        channel_count_dropped();
        return;
    }
    change->old = cut(change->thread, range);
    if (mapping && insert(search(range.begin), *mapping))
        account(change->thread, mapping->site, range.end - range.begin, 1, change->is_new);
    else if (mapping)
        channel_count_dropped();
    lock_release(&lock);
}

/* Replaces what the table holds for `range` with `mapping`, or with nothing. */
static NOINLINE struct mapping replace(struct thread *thread, struct range range,
                                       const struct mapping *mapping, bool is_new) {
    struct change change = {thread, range, mapping, is_new, {{0, 0}, 0, 0}};
    if (range.begin < range.end)
        deep_call(make_change, &change);
    return change.old;
}

static struct mapping unmapped(struct range range) {
    struct mapping old = {{0, 0}, 0, 0};
    if (PEEK(heap_mode) & HEAP_HAS_POOLS)
        heap_free_all(range);
    struct thread *thread = PEEK(used) ? thread_enter() : NULL;
    if (thread) {
        old = replace(thread, range, NULL, false);
        thread_leave(thread);
    }
    return old;
}

static NOINLINE void mapped(struct range range, enum hook hook, struct caller caller) {
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    struct mapping mapping = {range, 0, MAPPED_BY_ALLOCATOR};
    if (allocator_owns(caller.ra)) {
        if (walk_carefully(&thread->walker, caller.ra, caller.sp, caller.fp))
            mapping.owner = MAPPED_BY_ITS_LIBRARY;
    } else {
        struct sighting found = site_seek(thread, &caller, hook);
        if (!found.is_nested)
            mapping.owner = hook == HOOK_pool ? MAPPED_AS_POOL : MAPPED_BY_PROGRAM;
        mapping.site = found.site;
    }
    if (mapping.owner == MAPPED_BY_ALLOCATOR ||
        (mapping.owner == MAPPED_BY_ITS_LIBRARY && allocator.is_well_known))
        footprint_add(range);
    replace(thread, range, &mapping, true);
    thread_leave(thread);
}

void mappings_add_chunk(struct range chunk, struct caller caller) {
    heap_watch(chunk.begin, 1);
    mapped(chunk, HOOK_pool, caller);
}

static void find_chunk(void *context) {
    struct range *chunk = context;
    if (lock_take(&lock, SECOND_NS)) {
        size_t i = search(chunk->begin);
        if (i < used && table[i].range.begin == chunk->begin && table[i].owner == MAPPED_AS_POOL)
            *chunk = table[i].range;
        lock_release(&lock);
    }
}

void mappings_release_chunk(uintptr_t start) {
    struct range chunk = {start, 0};
    deep_call(find_chunk, &chunk);
    if (chunk.end) {
        heap_watch(start, -1);
        unmapped(chunk);
    }
}

static struct range pages(const void *address, size_t size) {
    return (struct range){(uintptr_t)address, (uintptr_t)address + ALIGN_UP(size, page_size)};
}

ALWAYS_INLINE void *after_mmap(void *address, size_t size, int protection, int flags, int fd,
                               struct caller caller) {
    if (protection & PROT_EXEC && !(flags & (MAP_ANONYMOUS | MAP_FIXED)) && address != MAP_FAILED)
        jit_files_note(fd);
    if (address != MAP_FAILED && flags & MAP_ANONYMOUS)
        mapped(pages(address, size), protection == PROT_NONE ? HOOK_reserve : HOOK_mmap, caller);
    else if (address != MAP_FAILED && flags & MAP_FIXED)
        unmapped(pages(address, size));
    else if (address == MAP_FAILED)
        refusals_note(size);
    return address;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    void *address = NEXT(mmap)(hint, size, protection, flags, fd, offset);
    return after_mmap(address, size, protection, flags, fd, CALLER());
}

/* musl's offsets have 64 bits anyway. */
#if !LIBC_IS_MUSL
EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset) {
    void *address = NEXT(mmap64)(hint, size, protection, flags, fd, offset);
    return after_mmap(address, size, protection, flags, fd, CALLER());
}
#endif

static bool is_no_block(const struct block *block, void *unused) {
    (void)block, (void)unused;
    return false;
}

/* With MIMALLOC_DESTROY_ON_EXIT, the holders of blocks are gone by the time of the scan. */
static void check_release(struct range range, struct mapping old) {
    if (old.owner >= MAPPED_BY_ALLOCATOR && allocator.real[HOOK_mi_free] &&
        !blocks_each(range, is_no_block, NULL))
        unknown_note(UNKNOWN_FUNCTION, "mimalloc's destroy_on_exit");
}

EXPORT int munmap(void *address, size_t size) {
    if (unlikely(PEEK(modules_interpreter)))
        python_sites_before_unmap();
    if ((uintptr_t)address % page_size == 0)
        check_release(pages(address, size), unmapped(pages(address, size)));
    return NEXT(munmap)(address, size);
}

EXPORT void *mremap(void *address, size_t size, size_t new_size, int flags, ...) {
    enum { DONT_UNMAP = 4 };
    va_list rest;
    va_start(rest, flags);
    void *target = va_arg(rest, void *);
    va_end(rest);

    struct mapping old = unmapped(pages(address, size));
    void *result = NEXT(mremap)(address, size, new_size, flags, target);
    bool stays = result == MAP_FAILED || flags & DONT_UNMAP;
    struct thread *thread = old.range.end && stays ? thread_enter() : NULL;
    if (thread) {
        old.range.begin = MAX(old.range.begin, (uintptr_t)address);
        old.range.end = MIN(old.range.end, pages(address, size).end);
        replace(thread, old.range, &old, false);
        thread_leave(thread);
    }
    if (result != MAP_FAILED && old.range.end)
        mapped(pages(result, new_size), HOOK_mremap, CALLER());
    else if (result != MAP_FAILED)
        unmapped(pages(result, new_size));
    else if (new_size > size)
        refusals_note(new_size - size);
    return result;
}

static void break_moved(uintptr_t before, uintptr_t after, struct caller caller) {
    if (after > before)
        mapped((struct range){before, after}, HOOK_sbrk, caller);
    else
        unmapped((struct range){after, before});
}

EXPORT void *sbrk(intptr_t change) {
    void *before = NEXT(sbrk)(change);
    if (before != (void *)-1)
        break_moved((uintptr_t)before, (uintptr_t)before + change, CALLER());
    else if (change > 0)
        refusals_note(change);
    return before;
}

EXPORT int brk(void *wanted) {
    void *before = NEXT(sbrk)(0);
    int result = NEXT(brk)(wanted);
    if (result == 0)
        break_moved((uintptr_t)before, (uintptr_t)NEXT(sbrk)(0), CALLER());
    return result;
}
