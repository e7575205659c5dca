#include "claims.h"

#include <stdlib.h>

#include "futexes.h"

#define REST_PER_STOP 50
#define LONGEST_REST_NS (200 * MILLISECOND_NS)

static struct claim deferred[64];
static size_t deferred_count;

bool is_asleep_in(const struct call *wait) {
    char text[64], *rest;
    return read_proc(wait->tid, "syscall", text, sizeof text) > 0 &&
           strtol(text, &rest, 10) == wait->number && strtoull(rest, NULL, 16) == *wait->arguments;
}

bool claim_stands(const struct claim *claim) {
    struct futex_wait lock;
    return futex_examine(&claim->wait, &lock) && lock.owner == claim->owner &&
           is_asleep_in(&claim->wait);
}

void claim_defer(const struct claim *claim) {
    size_t i = 0;
    while (i < deferred_count &&
           (deferred[i].lock != claim->lock || deferred[i].holder != claim->holder))
        i++;
    if (i == COUNT_OF(deferred))
        return;
    uint64_t earlier = i < deferred_count ? deferred[i].weight : 0;
    deferred_count += i == deferred_count;
    deferred[i] = *claim;
    deferred[i].weight += earlier;
    deferred[i].at = now_ns();
}

void claims_expire(uint64_t now) {
    for (size_t i = deferred_count; i--;) {
        const struct thread *holder = thread_find(deferred[i].holder);
        if (!holder || now > deferred[i].at + SECOND_NS ||
            (!holder->is_seized && now > holder->next_stop + LONGEST_REST_NS))
            deferred[i] = deferred[--deferred_count];
    }
}

uint64_t claims_rest(const struct thread *holder) {
    return MIN(REST_PER_STOP * (now_ns() - holder->claimed_at), LONGEST_REST_NS);
}

void claims_take(struct claims *claims, const struct thread *holder) {
    claims->count = 0;
    for (size_t i = deferred_count; holder && claims->count < MOST_CLAIMS && i--;) {
        if (deferred[i].holder != holder->tid || deferred[i].at < holder->claimed_at)
            continue;
        claims->items[claims->count++] = deferred[i];
        deferred[i] = deferred[--deferred_count];
    }
}

void claims_check(struct claims *claims) {
    for (size_t i = claims->count; i--;)
        if (!claim_stands(&claims->items[i]))
            claims->items[i] = claims->items[--claims->count];
}
