#include "filtering.h"

#include <linux/prctl.h>

#include "base/arena.h"
#include "base/text.h"
#include "image/config.h"
#include "image/image.h"

bool filtering_bind(const struct filter **place, const struct description *description,
                    const char *text) {
    static const struct filter unfitting;
    size_t size = filter_size(config.selectors, description->name, text_matches);
    struct filter *filter = size ? arena_take(size) : NULL;
    if (filter)
        filter_bind(filter, config.selectors, description, text, text_matches);
    STORE(*place, filter || !size ? filter : &unfitting);
    return filter || !size;
}

/* The kernel is asked each time, since another thread may rename this one. If a sandbox forbids
 * that, the event is kept: too many can be seen, and too few cannot. */
static NOINLINE bool passes_in_context(const struct filter *filter, const uint64_t *words) {
    char name[16];
    unsigned cpu = 0;
    long tid = filter->contexts & 1 << CONTEXT_TID ? SYS(gettid) : 0;
    if (tid < 0 || !image_begin() ||
        (filter->contexts & 1 << CONTEXT_CPU && SYS(getcpu, &cpu) < 0) ||
        (filter->contexts & 1 << CONTEXT_NAME && SYS(prctl, PR_GET_NAME, name) < 0))
        return true;
    uint64_t context[CONTEXT_WORDS] = {image->pid, tid, cpu, (uintptr_t)name, sizeof name};
    return filter_passes(filter, words, context);
}

bool filtering_passes(const struct filter *filter, const uint64_t *words) {
    return filter->fits && filter->contexts ? passes_in_context(filter, words)
                                            : filter_passes(filter, words, NULL);
}
