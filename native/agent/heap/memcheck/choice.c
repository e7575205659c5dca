#include "choice.h"

#include "image/image.h"
#include "pages.h"

/* The pages of live blocks. The rest is kept for the first blocks of sites still to come. */
#define MOST_BYTES (128u << 20)
#define MOST_BYTES_FOR_LATER (64u << 20)
/* Each image guards all of its first blocks, which is all that most tests have, unless guards are
 * mappings and so are scarce. An allowance for the early blocks of each site comes next. It then
 * earns a guard with every so many blocks, and spends those more sparingly. */
#define FIRST_BLOCKS 16384
#define ALLOWANCE 4096
#define ALLOWED_BLOCKS 256
#define BLOCKS_PER_GUARD 256
#define EARNED_BLOCKS 16
#define MOST_CREDIT (1024 * BLOCKS_PER_GUARD)

static uint32_t live;

/* True for the first `blocks`, and then with a probability of `blocks` over `earlier`. */
static bool draws(struct choice *choice, uint64_t earlier, uint32_t blocks) {
    choice->random = choice->random * 6364136223846793005u + 1442695040888963407u;
    return (choice->random >> 32) * MIN(earlier, UINT32_MAX) >> 32 < blocks;
}

bool choice_guards(struct choice *choice, uint64_t earlier) {
    size_t bytes = PEEK(live) * page_size;
    choice->credit += choice->credit < MOST_CREDIT;
    if (!earlier || bytes >= MOST_BYTES_FOR_LATER)
        return !earlier && bytes < MOST_BYTES;
    uint32_t *spent = image->guards_allowed;
    if (PEEK(spent[0]) < FIRST_BLOCKS && pages_have_markers())
        return FETCH_ADD(spent[0], 1), true;
    if (PEEK(spent[1]) < ALLOWANCE)
        return draws(choice, earlier, ALLOWED_BLOCKS) && (FETCH_ADD(spent[1], 1), true);
    if (choice->credit < BLOCKS_PER_GUARD || !draws(choice, earlier, EARNED_BLOCKS))
        return false;
    choice->credit -= BLOCKS_PER_GUARD;
    return true;
}

void choice_count_live(int change) {
    FETCH_ADD(live, change);
}
