#include "samples.h"

#include <string.h>

#include "output/binaries.h"
#include "output/packed.h"
#include "output/places.h"
#include "output/trace.h"

#define BATCH_SAMPLES 2048
#define BATCH_FRAMES 16384
/* A new batch would have to give the deep stacks whole again. So only a stack's first frames count
 * towards its end, and those must outnumber the rest, until it is too large for one packet. */
#define COUNTED_FRAMES 64
#define MOST_FRAMES (1u << 20)

static const char *const ending_names[] = {
#define X(name, text) text,
    ENDINGS(X)
#undef X
        NULL};

static struct batch {
    uint32_t number; /* of those written before it */
    uint64_t begun;
    /* From the hash of a stack, or of its outer part, to the first that had it, plus 1. */
    struct id_map known;

    uint32_t thread_count;
    int32_t pid[BATCH_SAMPLES], tid[BATCH_SAMPLES];
    uint64_t seen[BATCH_SAMPLES];
    char name[BATCH_SAMPLES][NAME_BYTES];

    uint32_t stack_count, length, counted_length;
    uint16_t base[BATCH_SAMPLES], kept[BATCH_SAMPLES], fresh[BATCH_SAMPLES];
    uint8_t ending[BATCH_SAMPLES];
    uint32_t *frames;
    size_t frame_capacity;

    uint32_t count;
    uint64_t at[BATCH_SAMPLES];
    uint32_t weight[BATCH_SAMPLES];
    uint16_t thread[BATCH_SAMPLES], stack[BATCH_SAMPLES];
    uint32_t lock[BATCH_SAMPLES];
    struct id_map of_locks; /* from a lock, a thread and a stack to their sample, plus 1 */
} batches[VIEWS];

static void flush(struct batch *batch) {
    locations_flush();
    bool is_of_locks = batch >= &batches[VIEW_WAITERS];
    event_begin(is_of_locks ? EVENT_lock_samples : EVENT_samples);
    PUT(uint8_t, batch == &batches[is_of_locks ? VIEW_HOLDERS : VIEW_OFF_CPU]);
    PUT(uint32_t, batch->thread_count);
    for (size_t i = 0; i < batch->thread_count; i++)
        put_string(batch->name[i]);
    put_list((char *const *)ending_names);
    const struct packed_column columns[] = {
        PACKED(batch->pid, batch->thread_count),
        PACKED(batch->tid, batch->thread_count),
        PACKED(batch->seen, batch->thread_count),
        PACKED(batch->base, batch->stack_count),
        PACKED(batch->kept, batch->stack_count),
        PACKED(batch->fresh, batch->stack_count),
        PACKED(batch->ending, batch->stack_count),
        PACKED(batch->frames, batch->length, .is_of_paths = true),
        PACKED(batch->thread, batch->count),
        PACKED(batch->at, batch->count, .keys_back = 1),
        PACKED(batch->weight, batch->count, .keys_back = 2),
        PACKED(batch->stack, batch->count, .keys_back = 3),
        PACKED(batch->lock, batch->count),
    };
    put_packed(columns, COUNT_OF(columns) - !is_of_locks);
    event_send_samples(batch->count);
    batch->number++;
    batch->thread_count = batch->stack_count = batch->length = batch->counted_length =
        batch->count = 0;
    id_map_clear(&batch->known);
    id_map_clear(&batch->of_locks);
}

static uint16_t thread_row(struct batch *batch, enum view view, struct thread *thread,
                           uint64_t at) {
    if (thread->listed[view].batch != batch->number + 1) {
        uint32_t row = thread->listed[view].row = batch->thread_count++;
        thread->listed[view].batch = batch->number + 1;
        batch->pid[row] = thread->process->pid;
        batch->tid[row] = thread->tid;
        batch->seen[row] = MAX(at, thread->process->since);
        memcpy(batch->name[row], thread->name, NAME_BYTES);
    }
    return thread->listed[view].row;
}

static uint16_t stack_row(struct batch *batch, const struct stack *stack) {
    static uint64_t outer[STACK_MAX_FRAMES + 1]; /* by number of frames */
    outer[0] = 1; /* with an initialiser, all of it would be in the file */
    size_t count = stack->count, kept = count;
    for (size_t i = 0; i < count; i++)
        outer[i + 1] = hash_step(outer[i], stack->frames[count - 1 - i]) | 1;
    uint64_t whole = hash_step(outer[count], ~(uint64_t)stack->ending) | 1;
    uint32_t row = id_map_find(&batch->known, whole), base = 0;
    if (row)
        return row - 1;
    row = batch->stack_count++;
    *id_map_slot(&batch->known, whole) = row + 1;
    for (; kept && !(base = id_map_find(&batch->known, outer[kept])); kept--)
        *id_map_slot(&batch->known, outer[kept]) = row + 1;
    batch->base[row] = kept ? base - 1 : 0;
    batch->kept[row] = kept;
    batch->fresh[row] = count - kept;
    batch->ending[row] = stack->ending;
    batch->counted_length += MIN(count - kept, COUNTED_FRAMES);
    RESERVE(batch->frames, batch->frame_capacity, batch->length + count - kept);
    for (size_t i = count - kept; i--;)
        batch->frames[batch->length++] = stack->frames[i];
    return row;
}

static bool has_enough_frames(const struct batch *batch) {
    return batch->counted_length >= MAX(BATCH_FRAMES, batch->length - batch->counted_length) ||
           batch->length >= MOST_FRAMES;
}

/* Returns false if the sample needs a row of its own, which is to be the next. */
static bool add_to_earlier(struct batch *batch, uint32_t lock, uint32_t weight) {
    uint32_t next = batch->count;
    uint64_t key = (uint64_t)lock << 32 | (uint32_t)batch->thread[next] << 16 | batch->stack[next];
    uint32_t *row = id_map_slot(&batch->of_locks, key);
    if (*row && batch->weight[*row - 1] <= UINT32_MAX - weight) {
        batch->weight[*row - 1] += weight;
        return true;
    }
    batch->lock[next] = lock;
    *row = next + 1;
    return false;
}

void samples_add_for_lock(enum view view, struct thread *thread, uint32_t lock, uint64_t at,
                          uint64_t weight, const struct stack *stack) {
    struct batch *batch = &batches[view];
    places_use(stack->frames, stack->count);
    for (uint64_t part; weight; weight -= part) {
        part = MIN(weight, UINT32_MAX);
        if (!batch->count)
            batch->begun = now_ns();
        batch->at[batch->count] = at;
        batch->weight[batch->count] = part;
        batch->thread[batch->count] = thread_row(batch, view, thread, at);
        batch->stack[batch->count] = stack_row(batch, stack);
        if (lock && add_to_earlier(batch, lock, part))
            continue;
        if (++batch->count == BATCH_SAMPLES || has_enough_frames(batch))
            flush(batch);
    }
}

void samples_add(enum view view, struct thread *thread, uint64_t at, uint64_t weight,
                 const struct stack *stack) {
    samples_add_for_lock(view, thread, 0, at, weight, stack);
}

void samples_flush(uint64_t before) {
    for (struct batch *batch = batches; batch < batches + VIEWS; batch++)
        if (batch->count && batch->begun < before)
            flush(batch);
}
