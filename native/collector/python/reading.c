#include "reading.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "segment.h"

#define FIRST_ROOM 256

static const uint8_t *block_at(struct reading *reading, uintptr_t address) {
    struct plan *held = &reading->held;
    uint32_t index = reading->latest;
    if (index >= held->count || held->blocks[index] != address)
        for (index = 0; index < held->count && held->blocks[index] != address;)
            index++;
    if (index == held->count) {
        index = MIN(index, BLOCKS - 1u); /* once all are taken, the last serves in turn */
        held->count = index;
        if (read_memory(reading->tid, address, reading->bytes[index], BLOCK_BYTES) != BLOCK_BYTES)
            return NULL;
        held->blocks[held->count++] = address;
    }
    reading->is_used[reading->latest = index] = true;
    return reading->bytes[index];
}

static bool read_blocks(struct python_memory *memory, uintptr_t address, void *bytes, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % BLOCK_BYTES;
        const uint8_t *block = block_at((struct reading *)memory, address + done - offset);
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

void reading_take(struct reading *reading, const struct python *python, uintptr_t state) {
    struct python_top top;
    reading->state = state;
    reading->count = 0;
    reading->end = PYTHON_TORN;
    if (!state || !python_read_top(python, &reading->memory, state, &top))
        return;
    for (size_t room = MAX(reading->capacity, FIRST_ROOM);; room *= 8) {
        room = MIN(room, STACK_MAX_FRAMES);
        RESERVE(reading->frames, reading->capacity, room);
        reading->count =
            python_read_frames(python, &reading->memory, top, reading->frames, room, &reading->end);
        if (reading->end != PYTHON_CUT || room == STACK_MAX_FRAMES)
            return;
    }
}

void reading_deinit(struct reading *reading) {
    free(reading->frames);
}

uintptr_t reading_anchor(struct reading *reading, const struct python *python, uintptr_t state) {
    struct python_top top;
    struct python_frame innermost;
    enum python_end end;
    return python_read_top(python, &reading->memory, state, &top) &&
                   python_read_frames(python, &reading->memory, top, &innermost, 1, &end)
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
