#include "pools.h"

#include "base/deep.h"
#include "heap.h"
#include "image/config.h"
#include "mappings.h"
#include "sites.h"

static bool is_pools(const struct block *block) {
    return site_is_of_pool(blocks_site(block));
}

struct carving {
    uintptr_t start;
    struct caller caller;
};

/* Two threads may each carve their first block from one chunk. */
static void make_way(void *context) {
    const struct carving *carving = context;
    struct block block;
    bool locked = lock_take(&image->pool_lock, SECOND_NS);
    if (blocks_find_around(carving->start, &block)) {
        if (!is_pools(&block))
            mappings_add_chunk((struct range){block.start, block.start + block.size},
                               carving->caller);
        heap_freed(block.start, blocks_take(block.start));
    }
    if (locked)
        lock_release(&image->pool_lock);
}

static bool is_recorded(void) {
    return PEEK(heap_mode) != HEAP_SAMPLED && PEEK(image->ticket) != TICKET_OFF;
}

static uint64_t on_alloc(const void *handle, const uint64_t *words) {
    (void)handle;
    struct caller caller = CALLER();
    uintptr_t start = arch_data_address(words[0]);
    struct block block;
    if (!start || !is_recorded())
        return 0;
    if (unlikely(!(PEEK(heap_mode) & HEAP_HAS_POOLS)))
        POKE(heap_mode, PEEK(heap_mode) | HEAP_HAS_POOLS);
    bool is_taken = blocks_find_around(start, &block);
    if (is_taken && is_pools(&block))
        heap_freed(block.start, blocks_take(block.start));
    else if (is_taken)
        deep_call(make_way, &(struct carving){start, caller});
    heap_free_all((struct range){start, start + words[1]});
    heap_allocated(start, words[1], HOOK_FORKTAIL_ALLOC, caller.ra, caller.sp, caller.fp);
    return 0;
}

static uint64_t on_free(const void *handle, const uint64_t *words) {
    (void)handle;
    struct block block;
    if (is_recorded() && blocks_starting_at(arch_data_address(words[0]), &block) &&
        is_pools(&block))
        heap_freed(block.start, blocks_take(block.start));
    return 0;
}

bool pools_answer(const struct forktail_question_1 *question, size_t *answer) {
    static const unsigned char always = 1;
    bool frees = text_equal(question->description, "FORKTAIL_FREE");
    if (!frees && !text_equal(question->description, "FORKTAIL_ALLOC"))
        return false;
    /* A process that --only may yet select by a new name has a segment too. */
    if ((*answer = image_begin() && config.flags & CONFIG_HEAP)) {
        question->site->emit = frees ? on_free : on_alloc;
        STORE(question->site->on, &always);
    }
    return true;
}
