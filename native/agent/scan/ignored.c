#include "ignored.h"

#include "base/text.h"
#include "image/config.h"
#include "image/image.h"
#include "tally.h"

static uint64_t on_ignore(const void *handle, const uint64_t *words) {
    (void)handle;
    struct block block;
    if (words[0] && blocks_find_around(arch_data_address(words[0]), &block)) {
        uint32_t tag = PEEK(*block.tag);
        if (blocks_is_live(tag)) /* never bring back a block that is being freed */
            SWAP_IF(*block.tag, tag, tag | MARK_IGNORED << MARK_SHIFT);
    }
    return 0;
}

bool ignored_answer(const struct forktail_question_1 *question, size_t *answer) {
    static const unsigned char always = 1;
    if (!text_equal(question->description, "FORKTAIL_IGNORE"))
        return false;
    if ((*answer = image_begin() && config.flags & CONFIG_HEAP)) {
        question->site->emit = on_ignore;
        STORE(question->site->on, &always);
    }
    return true;
}

static bool list(const struct block *block, void *context) {
    struct marker *marker = context;
    if (mark_of(block) == MARK_IGNORED && image_owns(site_of(block))) {
        set_mark(block, VERDICT_LOST);
        marker->ignored[marker->ignored_count++] = block->start;
    }
    return marker->ignored_count < marker->ignored_capacity;
}

void ignored_scan(struct marker *marker) {
    if (marker->ignored_capacity)
        blocks_each(EVERYWHERE, list, marker);
    for (size_t i = 0; i < marker->ignored_count; i++)
        marker_scan_word(marker, marker->ignored[i]);
}

void ignored_restore(struct marker *marker) {
    struct block block;
    for (size_t i = 0; i < marker->ignored_count; i++) {
        if (blocks_starting_at(marker->ignored[i], &block)) {
            tally_take_back(marker, &block);
            set_mark(&block, MARK_IGNORED);
        }
    }
}
