#include "ticks.h"

#include "deferred.h"
#include "machine.h"
#include "output/binaries.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "perf/prompt.h"
#include "samples.h"
#include "survey.h"

#define OWN_ABI (sizeof(long) == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32)

static uint64_t lost, throttled;

static uint32_t kernel_binary(void) {
    static uint32_t id;
    if (!id) { /* its addresses hold until the next boot */
        char boot[40] = "";
        read_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot - 3);
        id = binary_add_special("[kernel]", boot);
    }
    return id;
}

static void add_kernel_frames(struct stack *stack, const uint64_t *chain, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (chain[i] < PERF_CONTEXT_MAX)
            stack->frames[stack->count] =
                location_id(kernel_binary(), chain[i] - (stack->count > 0)),
            stack->count++;
}

static void take_sample(const uint64_t *words, const struct record_origin *origin) {
    static const uint8_t order[] = MACHINE_PERF_ORDER;
    static struct stack stack;
    if (!origin->pid ||
        thread_has_other_owner(origin->tid, perf_event_owner(origin->event), origin->time))
        return;
    struct thread *thread = survey_thread(origin->pid, origin->tid, origin->time);
    if (!thread)
        return;
    uint64_t weight = *words++ * sampling.ns_per_count, chain_length = *words++;
    stack.count = 0;
    stack.ending = ENDING_ROOT; /* a thread with no user registers is the kernel's own */
    add_kernel_frames(&stack, words, MIN(chain_length, STACK_MAX_FRAMES / 2));
    words += chain_length;
    uint64_t abi = *words++;
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        struct snapshot snapshot = {origin->tid, .is_other_abi = abi != OWN_ABI,
                                    .at = origin->time};
        snapshot_set_registers(&snapshot, words, order);
        words += __builtin_popcountll(MACHINE_PERF_MASK);
        uint64_t room = *words++;
        snapshot.stack = words;
        snapshot.size = room ? words[room / 8] : 0; /* the copy ends at an untouched page */
        snapshot.may_wait = !thread->exited_at && deferred_has_room();
        size_t given = stack.count;
        bool is_walked = thread_walk(thread, &snapshot, &stack);
        if (thread->python.hurried_samples) {
            thread->python.hurried_samples--;
            prompt_after(origin->time);
        }
        if (!is_walked) {
            deferred_add(thread, &snapshot, &stack, given, weight);
            return;
        }
    }
    samples_add(VIEW_CPU, thread, origin->time, weight, &stack);
}

static void take(const struct perf_event_header *record, const struct record_origin *origin) {
    const uint64_t *words = (const uint64_t *)(record + 1);
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(words + sizeof *origin / 8, origin);
    } else if (record->type == PERF_RECORD_LOST) {
        lost += words[1];
        send_cpu_loss(origin->time, 0, "samples-lost", words[1]);
    } else if (record->type == PERF_RECORD_THROTTLE) {
        throttled++;
    }
}

void ticks_finish(void) {
    uint64_t all = perf_lost_samples();
    if (all > lost)
        send_cpu_loss(now_ns(), 0, "samples-lost", all - lost);
    if (throttled)
        send_cpu_loss(now_ns(), 0, "throttled", throttled);
}

const struct ring_reader tick_reader = {take, NULL};
