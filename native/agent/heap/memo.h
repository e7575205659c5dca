/* Memos: whole stacks that a thread allocates from again and again.
 *
 * A memo lists the stack words that a walk depended on. If the caller's registers and all of those
 * words are as they were, so is the site, and there is no walk at all. Several stacks often end in
 * one wrapper at one depth, so the first word that differs picks the next memo to try.
 *
 * It is only a cache: it belongs to one thread state, and is emptied when it is full. */
#pragma once

#include "allocators.h"
#include "walk.h"

#define MEMO_SLOTS 2048
#define MEMO_TRIES 6
#define MEMO_GROUP 4

/* Checks come in groups, which leaves no padding, and a loop with few turns. */
struct memo_group {
    uintptr_t values[MEMO_GROUP];
    uint16_t places[MEMO_GROUP]; /* from sp, in words */
};

struct memo {
    uintptr_t sp;
    uintptr_t ra;
    uintptr_t fp;
    uintptr_t fp_mask; /* 0 if the stack does not depend on fp */
    struct cell *cell;
    uint32_t site;
    uint16_t hook;
    uint16_t bytes;                          /* of the groups */
    struct memo_group groups[] WIDE_ALIGNED; /* innermost first */
};

/* The mark spares a search the wait for a memo that another key has put in the slot. */
struct memo_slot {
    uint16_t place; /* in the pool, in words; 0 if there is none */
    uint16_t mark;  /* more bits of the key */
};

struct memos {
    uint64_t *pool;      /* NULL until a site is busy enough to be worth it */
    uint32_t used;       /* words of the pool */
    uint32_t generation; /* of the modules */
    uint32_t vacancy;    /* the top of the key at which the last search failed */
    struct memo_slot slots[MEMO_SLOTS];
};

/* Call when the state passes to another thread or image. */
void memos_forget(struct memos *memos);

/* Remembers the stack that `walker` has just walked, after a search for it failed. */
void memos_add(struct memos *memos, const struct walker *walker, enum hook hook, uint32_t site,
               struct cell *cell);

ALWAYS_INLINE struct memo_slot *memos_slot(struct memos *memos, uint32_t top_of_key) {
    return &memos->slots[top_of_key / (UINT32_MAX / MEMO_SLOTS + 1)];
}

/* Returns 0 if every check holds. The same sp means the same stack, so the words are mapped. */
ALWAYS_INLINE uintptr_t memo_first_difference(const struct memo *memo, const uintptr_t *sp) {
    const struct memo_group *group = memo->groups, *end = (const void *)group + memo->bytes;
    uintptr_t difference;
    do {
#pragma GCC unroll 4
        for (int i = 0; i < MEMO_GROUP; i++)
            if ((difference = sp[group->places[i]] ^ group->values[i]))
                return difference;
    } while (++group != end);
    return 0;
}

ALWAYS_INLINE const struct memo *memos_find(struct memos *memos, struct caller caller,
                                            enum hook hook) {
    if (unlikely(!memos->used || memos->generation != PEEK(modules_generation)))
        return NULL;
    uint64_t key = caller.ra ^ (uint64_t)caller.sp << 20;
    for (int tries = MEMO_TRIES;;) {
        key *= 0x9e3779b97f4a7c15u;
        uint32_t top = key >> 32;
        const struct memo_slot *slot = memos_slot(memos, top);
        uint32_t place = slot->place;
        const struct memo *memo = (const struct memo *)(memos->pool + place);
        uint64_t difference = 1; /* pool word 0 starts a memo that matches no caller */
        if (likely(slot->mark == (uint16_t)top && memo->sp == caller.sp && memo->ra == caller.ra &&
                   memo->hook == hook) &&
            !(difference = (memo->fp ^ caller.fp) & memo->fp_mask) &&
            !(difference = memo_first_difference(memo, (const uintptr_t *)caller.sp)))
            return memo;
        if (!place || !--tries) {
            memos->vacancy = top;
            return NULL;
        }
        key ^= difference;
    }
}
