#include "mistakes.h"

#include "unwind/full.h"

#define TELLING_FRAMES 4

static void find_frames(const struct registers *from, struct rule *frames, size_t count) {
    struct unwinder unwinder;
    unwinder_init(&unwinder);
    unwinder.registers = *from;
    struct rule rule;
    for (bool more = true; more && count;) {
        more = unwinder_step(&unwinder, &rule);
        if (rule.frame != FRAME_HIDDEN)
            *frames++ = rule, count--;
    }
}

struct rule mistakes_culprit(void) {
    struct rule frame = {0};
    struct registers here = {0};
    arch_capture(&here);
    find_frames(&here, &frame, 1);
    return frame;
}

/* Where damage is only noticed says nothing about which mistake has done it. */
void mistakes_report(const struct error_facts *facts, const struct registers *from) {
    struct rule frames[TELLING_FRAMES] = {{0}};
    struct registers here = {0};
    arch_capture(&here);
    from = from ? from : &here;
    if (facts->noticed == NOTICED_AT_ONCE)
        find_frames(from, frames, TELLING_FRAMES);
    uint64_t key = hash_step(hash_step(1, facts->kind), facts->allocated_site);
    for (size_t i = 0; i < TELLING_FRAMES; i++)
        key = hash_step(key, frames[i].frame);
    errors_report(key | 1, facts, from);
}
