#include "lists.h"

#include "base/sys.h"
#include "base/text.h"
#include "marks.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
#define FEWEST_BLOCKS (1u << 18)
#define LANES 32
/* One pointer in 2 to this power is a milestone. */
#define STRETCH_BITS 8
#define LONGEST_STRETCH (16u << STRETCH_BITS)
#define FARTHEST_LINK 512
#define TRIAL_STEPS 64
/* A prime, so that the tries fall in turn on each of a node's pointers. */
#define RETRY_POINTERS 4099

struct survey {
    struct lists *lists;
    size_t inset;           /* of where a link points, in its node */
    size_t link;            /* its own offset */
    uintptr_t heads[LANES]; /* 0 in a lane that is free */
    size_t lengths[LANES];
    uint32_t steps_left[LANES];
    size_t turn, milestones;
};

ALWAYS_INLINE uint64_t hash(uintptr_t pointer) {
    uint64_t mixed = pointer * 0x9e3779b97f4a7c15u;
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15u;
}

ALWAYS_INLINE bool is_milestone(uintptr_t pointer) {
    return !(hash(pointer) >> (64 - STRETCH_BITS));
}

static size_t lane_words(size_t blocks) {
    return blocks < FEWEST_BLOCKS ? 0 : blocks / LANES + 2 * LONGEST_STRETCH;
}

static size_t index_size(size_t blocks) {
    return blocks < FEWEST_BLOCKS ? 0 : 4ul << (63 - __builtin_clzll(blocks >> STRETCH_BITS));
}

size_t lists_words(size_t blocks) {
    return LANES * lane_words(blocks) + index_size(blocks);
}

/* A survey's listing takes about as long as waiting for one block in 64. */
void lists_init(struct lists *lists, uintptr_t *memory, size_t blocks) {
    *lists = (struct lists){.ways = memory + index_size(blocks),
                            .lane_words = lane_words(blocks),
                            .index = memory,
                            .index_size = index_size(blocks),
                            .patience = blocks / 64,
                            .allowance = blocks / 32};
}

/* Its own entry, or an empty one. */
static uintptr_t *index_entry(const struct lists *lists, uintptr_t milestone) {
    for (size_t at = hash(milestone) >> 24;; at++) {
        uintptr_t *entry = &lists->index[at & (lists->index_size - 1)];
        if (!*entry || *(const uintptr_t *)*entry == milestone)
            return entry;
    }
}

/* A prefetch holds up what comes after it until its page is found, so they go in bursts. */
static void prefetch(const uintptr_t pointers[LANES], size_t reach) {
    const uint32_t *slots[LANES];
    for (size_t i = 0; i < LANES; i++) {
        const struct region *region = blocks_region(pointers[i]);
        slots[i] = region ? blocks_common_slot(region, ALIGN_DOWN(pointers[i], 16)) : NULL;
    }
    for (size_t i = 0; i < LANES; i++) {
        __builtin_prefetch((const void *)pointers[i]);
        __builtin_prefetch((const void *)(pointers[i] + reach));
        __builtin_prefetch(slots[i]);
    }
}

/* The link in a node that the scan has yet to reach, or 0. */
static uintptr_t step(const struct survey *survey, uintptr_t pointer) {
    struct block node;
    uintptr_t start = pointer - survey->inset, place = start + survey->link;
    return blocks_starting_at(start, &node) && mark_of(&node) == VERDICT_LOST &&
                   survey->link + WORD <= node.size && place % WORD == 0 && memory_touch(place)
               ? arch_data_address(*(const uintptr_t *)place)
               : 0;
}

/* The processor does well enough by itself on a list that lies in order. */
static bool leads_far_and_wide(const struct survey *survey, uintptr_t pointer) {
    int jumps = 0;
    for (int i = 0; i < TRIAL_STEPS; i++) {
        uintptr_t next = step(survey, pointer);
        if (!next)
            return false;
        jumps += (next ^ pointer) >= page_size;
        pointer = next;
    }
    return jumps > TRIAL_STEPS / 2;
}

static bool find_link(struct survey *survey, uintptr_t pointer) {
    struct block node;
    if (!blocks_find(pointer, &node))
        return false;
    survey->inset = pointer - node.start;
    survey->lists->reach = MIN(node.size - survey->inset, 64) - 1;
    for (; survey->link < MIN(node.size, FARTHEST_LINK); survey->link += WORD)
        if (leads_far_and_wide(survey, pointer))
            return true;
    return false;
}

ALWAYS_INLINE uintptr_t *end_of(const struct survey *survey, size_t lane) {
    return survey->lists->ways + lane * survey->lists->lane_words + survey->lengths[lane];
}

/* Takes a step in the lane whose turn it is, and returns that. */
static size_t advance(struct survey *survey) {
    size_t lane = survey->turn++ % LANES;
    uintptr_t *head = &survey->heads[lane];
    if (!lane)
        prefetch(survey->heads, survey->link - survey->inset);
    if (*head) {
        *end_of(survey, lane) = *head;
        survey->lengths[lane]++;
        *head = step(survey, *head);
        if (!--survey->steps_left[lane] || is_milestone(*head))
            *head = 0;
    }
    return lane;
}

/* Walks on until a lane is free for this one. Returns false once there is no room. */
static bool set_out(const struct block *block, void *context) {
    struct survey *survey = context;
    uintptr_t pointer = block->start + survey->inset;
    if (!is_milestone(pointer) || mark_of(block) != VERDICT_LOST)
        return true;
    size_t lane;
    while (survey->heads[lane = advance(survey)])
        ;
    if (survey->lengths[lane] + LONGEST_STRETCH + 2 * LANES > survey->lists->lane_words ||
        ++survey->milestones == survey->lists->index_size)
        return false;
    *end_of(survey, lane) = survey->heads[lane] = pointer;
    survey->steps_left[lane] = LONGEST_STRETCH;
    *index_entry(survey->lists, pointer) = (uintptr_t)end_of(survey, lane);
    return true;
}

static NOINLINE void make_survey(struct lists *lists, uintptr_t pointer) {
    struct survey survey = {.lists = lists};
    lists->patience = RETRY_POINTERS;
    if (!find_link(&survey, pointer))
        return;
    lists->patience = lists->allowance;
    lists->allowance *= 2;
    lists->next = NULL;
    memset(lists->index, 0, lists->index_size * WORD);
    blocks_each(EVERYWHERE, set_out, &survey);
    for (size_t lane = 0; lane < LANES; lane++)
        while (survey.heads[lane])
            advance(&survey);
}

void lists_pass(struct lists *lists, uintptr_t pointer) {
    const uintptr_t *way;
    if (!lists->lane_words)
        return;
    if (lists->next && *lists->next == pointer) {
        if (++lists->next == lists->fetched) {
            prefetch(lists->fetched, lists->reach);
            lists->fetched += LANES;
        }
    } else if (is_milestone(pointer) && (way = (const uintptr_t *)*index_entry(lists, pointer))) {
        prefetch(lists->next = way + 1, lists->reach);
        lists->fetched = lists->next + LANES;
    } else if (!--lists->patience) {
        make_survey(lists, pointer);
    }
}
