#include "coverage.h"

#include "base/options.h"
#include "output/trace.h"

static struct coverage sum_threads(const struct log *log) {
    struct coverage sum = {0};
    for (size_t i = 0; i < log->threads.count; i++) {
        const struct thread_record *thread = log_at(log, log->threads.items[i].offset);
        sum.watched_blocks += PEEK(thread->coverage.watched_blocks);
        sum.guarded_sites += PEEK(thread->coverage.guarded_sites);
        sum.sites += PEEK(thread->coverage.sites);
        sum.guarded_blocks += PEEK(thread->coverage.guarded_blocks);
        sum.zoned_blocks += PEEK(thread->coverage.zoned_blocks);
        sum.blocks += PEEK(thread->coverage.blocks);
    }
    return sum;
}

void coverage_write(struct log *log) {
    if (!options.memcheck)
        return;
    struct coverage sum = sum_threads(log);
    uint32_t cause = PEEK(log->segment->memcheck_cause);
    uint64_t digest = hash_bytes(cause + 1, &sum, sizeof sum);
    if (digest == log->coverage_digest)
        return;
    log->coverage_digest = digest;
    event_begin_task(EVENT_memcheck, now_ns(), log->image, log->pid);
    put_string(cause_name(cause));
    PUT(uint64_t, sum.blocks);
    PUT(uint64_t, sum.zoned_blocks);
    PUT(uint64_t, sum.guarded_blocks);
    PUT(uint64_t, sum.sites);
    PUT(uint64_t, sum.guarded_sites);
    PUT(uint64_t, sum.watched_blocks);
    event_send(STREAM_HEAP);
}
