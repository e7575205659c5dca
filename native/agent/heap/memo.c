#include "memo.h"

#include "base/arena.h"
#include "base/text.h"

#define POOL_WORDS (1u << 16)
#define HEAD_WORDS (sizeof(struct memo) / sizeof(uint64_t))
#define LONGEST_MEMO 1024

void memos_forget(struct memos *memos) {
    memos->used = 0;
}

static void start_afresh(struct memos *memos, uint32_t generation) {
    if (memos->pool)
        memset(memos->slots, 0, sizeof memos->slots);
    else if (!(memos->pool = arena_take(POOL_WORDS * sizeof *memos->pool)))
        return;
    memos->used = HEAD_WORDS;
    memos->generation = generation;
}

void memos_add(struct memos *memos, const struct walker *walker, enum hook hook, uint32_t site,
               struct cell *cell) {
    const struct frame *top = walker->top; /* the sentinel, unless the walk can be reused */
    uint32_t count = ALIGN_UP(top->checks, MEMO_GROUP);
    uint32_t bytes = count / MEMO_GROUP * sizeof(struct memo_group);
    uint32_t words = HEAD_WORDS + bytes / sizeof *memos->pool;
    if (!count || count > LONGEST_MEMO)
        return;
    if (!memos->used || memos->generation != walker->generation ||
        memos->used + words > POOL_WORDS) {
        start_afresh(memos, walker->generation);
        return; /* the next search will say where it belongs */
    }
    struct memo *memo = (struct memo *)(memos->pool + memos->used);
    *memo = (struct memo){top->sp, top->ra, top->fp, top->needs_fp ? UINTPTR_MAX : 0,
                          cell,    site,    hook,    bytes};
    for (uint32_t i = 0; i < count; i++) { /* the outermost is repeated as padding */
        struct check check = walker->checks[top->checks - 1 - MIN(i, top->checks - 1)];
        uint64_t place = check.place - (const uintptr_t *)top->sp;
        if (place > UINT16_MAX)
            return;
        memo->groups[i / MEMO_GROUP].values[i % MEMO_GROUP] = check.value;
        memo->groups[i / MEMO_GROUP].places[i % MEMO_GROUP] = place;
    }
    *memos_slot(memos, memos->vacancy) = (struct memo_slot){memos->used, memos->vacancy};
    memos->used += words;
}
