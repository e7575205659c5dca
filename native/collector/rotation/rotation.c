#include "rotation.h"

#include "base/chunk.h"
#include "base/options.h"
#include "cpu/accounts.h"
#include "cpu/cpu.h"
#include "cpu/survey.h"
#include "cpu/waits.h"
#include "images/drain.h"
#include "images/images.h"
#include "images/listener.h"
#include "output/binaries.h"
#include "output/ledger.h"
#include "output/trace.h"
#include "perf/rings.h"
#include "tracing/probes.h"
#include "tracing/streams.h"
#include "tree/departed.h"

#define SWEEP_NS SECOND_NS
#define RETRY_NS SECOND_NS

/* Images come before the rings, so that one that ends here has all of its samples here too. */
static void end_chunk(uint64_t at) {
    ledger_sweep();
    if (options.preload)
        listener_poll();
    images_reap();
    drain_all_events();
    images_end_chunk(at);
    rings_drain();
    cpu_refresh();
    for (struct process *process = processes; process; process = process->next) {
        accounts_write(process);
        generated_find_dump(&process->generated, &process->space);
        generated_save(&process->generated);
    }
    departed_poll(false);
    probes_end_chunk();
    streams_end_chunk();
    binaries_end_chunk();
    trace_end(at, "rotated");
}

static void begin_chunk(void) {
    binaries_begin_chunk();
    ledger_repeat();
    /* A daemon has its name and arguments from a parent that has long been forgotten. */
    trace_is_repeating = true;
    for (struct process *process = processes; process; process = process->next)
        if (!process->exited_at && !process->has_execed)
            survey_describe(process, false);
    trace_is_repeating = false;
    for (const struct process *process = processes; process; process = process->next)
        for (const struct thread *thread = process->threads; thread; thread = thread->next)
            if (thread->wait)
                ledger_recall(OF_LOCK, thread->wait->lock);
    images_begin_chunk();
    streams_begin_chunk();
    locations_flush();
    trace_flush();
}

uint64_t rotation_poll(uint64_t now) {
    static uint64_t due, not_before, next_sweep, repeated_bytes;
    if (!this_chunk.serial)
        return NEVER;
    due = due ? due : this_chunk.began + rotation.period_ns;
    if (now >= next_sweep) {
        ledger_sweep();
        next_sweep = now + SWEEP_NS;
    }
    bool is_full = rotation.keep_bytes &&
                   this_chunk.bytes - repeated_bytes > rotation.keep_bytes / PARTS_OF_KEEP;
    if (now < not_before || (now < due && !is_full))
        return MAX(due, not_before);
    if (!trace_prepare_chunk(now)) /* there is no room, so the present chunk goes on */
        return not_before = now + MIN(rotation.period_ns, RETRY_NS);
    end_chunk(now);
    trace_switch_chunk();
    begin_chunk();
    trace_publish_chunk();
    repeated_bytes = this_chunk.bytes;
    /* However large the program, rotating leaves most of the time for recording. */
    not_before = now + 4 * (now_ns() - now);
    due = (now >= due && now - due < rotation.period_ns / 2 ? due : now) + rotation.period_ns;
    return MAX(due, not_before);
}
