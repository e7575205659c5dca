#include "reading.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/options.h"
#include "segment.h"

#define FIRST_ROOM 256
#define MOST_NESTED 8
#define MOST_READS (8 * STACK_MAX_FRAMES)
#define REST_PER_FETCH_NS 20000ull

static const uint8_t *block_at(struct reading *reading, uintptr_t address) {
    struct plan *held = &reading->held;
    uint32_t index = reading->latest;
    if (index >= held->count || held->blocks[index] != address)
        for (index = 0; index < held->count && held->blocks[index] != address;)
            index++;
    if (index == held->count) {
        index = MIN(index, BLOCKS - 1u); /* once all are taken, the last serves in turn */
        held->count = index;
        reading->fetches++;
        if (read_memory(reading->tid, address, reading->bytes[index], BLOCK_BYTES) != BLOCK_BYTES)
            return NULL;
        held->blocks[held->count++] = address;
    }
    reading->is_used[reading->latest = index] = true;
    return reading->bytes[index];
}

static bool read_blocks(struct python_memory *memory, uintptr_t address, void *bytes, size_t size) {
    struct reading *reading = (struct reading *)memory;
    if (!reading->reads_left)
        return false;
    reading->reads_left--;
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % BLOCK_BYTES;
        const uint8_t *block = block_at(reading, address + done - offset);
        if (!block)
            return false;
        part = MIN(size - done, BLOCK_BYTES - offset);
        memcpy((uint8_t *)bytes + done, block + offset, part);
    }
    return true;
}

void reading_begin(struct reading *reading, pid_t tid, const struct plan *plan) {
    reading->memory.read = read_blocks;
    reading->tid = tid;
    reading->reads_left = SIZE_MAX;
    reading->held.count = reading->count = reading->state = 0;
    memset(reading->is_used, 0, sizeof reading->is_used);
    if (!plan || !plan->count)
        return;
    struct iovec here = {reading->bytes, plan->count * BLOCK_BYTES}, there[BLOCKS];
    size_t pieces = 0;
    for (size_t i = 0; i < plan->count; i++) {
        if (i && plan->blocks[i] == plan->blocks[i - 1] + BLOCK_BYTES)
            there[pieces - 1].iov_len += BLOCK_BYTES;
        else
            there[pieces++] = (struct iovec){(void *)plan->blocks[i], BLOCK_BYTES};
    }
    ssize_t size = process_vm_readv(tid, &here, 1, there, pieces, 0);
    reading->held = *plan;
    reading->held.count = MAX(size, 0) / BLOCK_BYTES;
}

/* In order, so that neighbours are fetched as one. */
void reading_make_plan(const struct reading *reading, struct plan *plan) {
    plan->count = 0;
    for (size_t i = 0; i < reading->held.count; i++) {
        if (!reading->is_used[i])
            continue;
        size_t at = plan->count++;
        for (; at && plan->blocks[at - 1] > reading->held.blocks[i]; at--)
            plan->blocks[at] = plan->blocks[at - 1];
        plan->blocks[at] = reading->held.blocks[i];
    }
}

/* From 3.12 the anchor lies beyond all of a loop's frames, and the chain may be torn into a ring.
 * Only a snapshot has the time to follow it to any length. */
static size_t read_frames(struct reading *reading, const struct python *python,
                          struct python_top top, struct python_frame *frames, size_t room,
                          enum python_end *end) {
    reading->reads_left = options.snapshot ? SIZE_MAX : MOST_READS;
    size_t count = python_read_frames(python, &reading->memory, top, frames, room, end);
    reading->reads_left = SIZE_MAX;
    return count;
}

/* Its frames go outside those that the reading has. */
static void add_state(struct reading *reading, const struct python *python, uintptr_t state) {
    struct python_top top;
    size_t had = reading->count;
    reading->end = PYTHON_TORN;
    if (!state || !python_read_top(python, &reading->memory, state, &top))
        return;
    for (size_t room = MAX(reading->capacity, FIRST_ROOM);; room *= 8) {
        room = MIN(room, STACK_MAX_FRAMES);
        RESERVE(reading->frames, reading->capacity, room);
        reading->count = had + read_frames(reading, python, top, reading->frames + had, room - had,
                                           &reading->end);
        if (reading->end != PYTHON_CUT || room == STACK_MAX_FRAMES)
            return;
    }
}

/* The states that have frames on one thread, innermost first. */
struct nest {
    struct reading *reading;
    const struct python *python;
    uintptr_t pthread;
    size_t count;
    struct {
        uintptr_t state, anchor;
    } items[MOST_NESTED];
};

static bool add_to_nest(uintptr_t state, void *context) {
    struct nest *nest = context;
    uintptr_t pthread =
        python_word(&nest->reading->memory, state + nest->python->layout.thread_pthread);
    uintptr_t anchor =
        pthread == nest->pthread ? reading_anchor(nest->reading, nest->python, state) : 0;
    if (!anchor)
        return true;
    size_t at = nest->count++;
    for (; at && nest->items[at - 1].anchor > anchor; at--)
        nest->items[at] = nest->items[at - 1];
    nest->items[at].state = state;
    nest->items[at].anchor = anchor;
    return nest->count < MOST_NESTED;
}

/* A thread that runs code in another interpreter has a state in each. Before 3.13 it borrows one
 * that may bear another thread's name. */
static void find_nest(struct nest *nest, uintptr_t state) {
    const struct python *python = nest->python;
    const struct python_layout *layout = &python->layout;
    struct python_memory *memory = &nest->reading->memory;
    if (python->minor < 13 || !state)
        return;
    uintptr_t newest = python_word(memory, python->runtime + layout->runtime_interpreters);
    if (newest && python_word(memory, newest + layout->interpreter_next) &&
        (nest->pthread = python_word(memory, state + layout->thread_pthread)))
        python_each_thread(python, memory, add_to_nest, nest);
}

void reading_take(struct reading *reading, const struct python *python, uintptr_t state) {
    struct nest nest = {.reading = reading, .python = python};
    reading->state = state;
    reading->count = 0;
    add_state(reading, python, state); /* first, so that its blocks are the ones that are kept */
    find_nest(&nest, state);
    if (!nest.count || (nest.count == 1 && nest.items[0].state == state))
        return;
    reading->count = 0;
    add_state(reading, python, reading->state = nest.items[0].state);
    /* If an inner interpreter has called back into an outer one, their frames alternate. */
    for (size_t i = 1; i < nest.count && reading->count && reading->end == PYTHON_WHOLE &&
                       reading->frames[reading->count - 1].anchor < nest.items[i].anchor;
         i++)
        add_state(reading, python, nest.items[i].state);
}

void reading_deinit(struct reading *reading) {
    free(reading->frames);
}

uint64_t reading_rest(struct reading *reading) {
    uint64_t rest = reading->fetches * REST_PER_FETCH_NS;
    reading->fetches = 0;
    return rest;
}

uintptr_t reading_anchor(struct reading *reading, const struct python *python, uintptr_t state) {
    struct python_top top;
    struct python_frame innermost;
    enum python_end end;
    return python_read_top(python, &reading->memory, state, &top) &&
                   read_frames(reading, python, top, &innermost, 1, &end)
               ? innermost.anchor
               : 0;
}

struct search {
    struct reading *reading;
    const struct python *python;
    uintptr_t sp, nearest_anchor, state;
};

static bool consider(uintptr_t state, void *context) {
    struct search *search = context;
    uintptr_t anchor = reading_anchor(search->reading, search->python, state);
    if (anchor >= search->sp && anchor < search->nearest_anchor) {
        search->nearest_anchor = anchor;
        search->state = state;
    }
    return true;
}

void reading_take_stopped(struct reading *reading, const struct python *python, pid_t tid,
                          uintptr_t sp, uintptr_t likely) {
    struct search search = {reading, python, sp, UINTPTR_MAX, 0};
    reading_begin(reading, tid, NULL);
    if (likely)
        consider(likely, &search);
    if (!search.state)
        python_each_thread(python, &reading->memory, consider, &search);
    reading_take(reading, python, search.state);
}
