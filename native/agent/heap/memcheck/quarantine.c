#include "quarantine.h"

#include <sys/mman.h>

#include "pages.h"
#include "zones.h"

/* Packed slots and paged ones each have 16 MiB. */
#define BATCH_BYTES (64u << 10)
#define BATCHES 256
/* Lone ones keep only their addresses, of which 32 bits have few. */
#define LONE_SLOTS 16
#define LARGEST_LONE (sizeof(long) == 8 ? 64u << 20 : 4u << 20)

static struct ring {
    uint32_t turn;
    struct slot *batches[BATCHES];
} rings[2] SPARSE, lone_ring SPARSE;

static struct slot *exchange(struct ring *ring, unsigned length, struct slot *batch) {
    return __atomic_exchange_n(&ring->batches[FETCH_ADD(ring->turn, 1) % length], batch,
                               __ATOMIC_SEQ_CST);
}

static void release(struct stock *stock, struct slot *slot) {
    for (struct slot *next; slot; slot = next) {
        if ((next = slot->next)) {
            __builtin_prefetch(next->next);
            __builtin_prefetch((const char *)next->start - LEAST_ZONE);
        }
        zones_check_freed(slots_chunk(slot->start), slot, NOTICED_AT_REUSE, NULL);
        STORE(slot->state, slot->state | SLOT_RELEASED);
        slots_give_back(stock, slot);
    }
}

static NOINLINE void add_lone(const struct chunk *chunk, struct slot *slot) {
    size_t size = chunk->range.end - chunk->range.begin;
    if (size <= LARGEST_LONE &&
        !sys_failed(sys_map((void *)chunk->range.begin, size, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1)))
        slot = exchange(&lone_ring, LONE_SLOTS, slot);
    if (slot)
        slots_give_back(NULL, slot);
}

void quarantine_add(struct intake *intake, struct stock *stock, struct slot *slot, uint32_t site) {
    const struct chunk *chunk = slots_chunk(slot->start);
    struct range data = slots_data(chunk, slot);
    bool is_paged = slots_are_paged(chunk);
    if (!is_paged)
        zones_seal(slot);
    STORE(slot->state, SLOT_FREED | site);
    if (unlikely(chunk->class == LONE_CLASS)) {
        add_lone(chunk, slot);
        return;
    }
    if (unlikely(!intake)) {
        if (is_paged)
            SYS(madvise, data.begin, data.end - data.begin, MADV_DONTNEED);
        return;
    }
    if (is_paged)
        pages_close(data);
    struct batch *batch = &intake->batches[is_paged];
    slot->next = batch->first;
    batch->first = slot;
    /* A heavy batch takes as many turns as it weighs. */
    for (batch->bytes += data.end - data.begin; batch->bytes >= BATCH_BYTES;
         batch->bytes -= BATCH_BYTES) {
        struct slot *newest = batch->bytes < 2 * BATCH_BYTES ? batch->first : NULL;
        if (newest)
            batch->first = NULL;
        release(stock, exchange(&rings[is_paged], BATCHES, newest));
    }
}
