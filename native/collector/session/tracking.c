#include "tracking.h"

#include "attach/attach.h"
#include "base/options.h"
#include "cpu/accounts.h"
#include "cpu/deferred.h"
#include "cpu/rounds.h"
#include "cpu/samples.h"
#include "cpu/survey.h"
#include "perf/perf.h"

/* Deep stacks are read from the live process, and binaries opened by name, so sooner is better. */
#define DRAIN_NS (10 * MILLISECOND_NS)

uint64_t tracking_poll(uint64_t now) {
    static uint64_t next_drain;
    if (!options.tracks)
        return NEVER;
    if (now >= next_drain) {
        next_drain = now + DRAIN_NS;
        rings_drain();
        deferred_poll(now);
        attach_poll();
        if (!options.cpu && !perf_is_open() && survey_is_due())
            survey_descendants(false);
        accounts_poll(now_ns());
        samples_flush(now - BATCH_AGE_NS);
    }
    uint64_t next_round = options.cpu ? rounds_poll(now) : NEVER;
    return MIN(next_drain, next_round);
}
