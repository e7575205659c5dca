#include "spool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct spool spool;

bool spool_rewrite(struct frame *frame, struct payload payload) {
    size_t size = payload.field_size + payload.size;
    uint8_t *bytes = size <= LARGEST_PAYLOAD_BYTES ? malloc(FRAME_HEAD_BYTES + size) : NULL;
    if (!bytes) {
        errno = size <= LARGEST_PAYLOAD_BYTES ? ENOMEM : EMSGSIZE;
        return false;
    }
    if (payload.field_size)
        memcpy(bytes + FRAME_HEAD_BYTES, payload.fields, payload.field_size);
    if (payload.size)
        memcpy(bytes + FRAME_HEAD_BYTES + payload.field_size, payload.bytes, payload.size);
    frame_seal(bytes, frame->type, frame->number, size);
    free(frame->bytes);
    spool.bytes += FRAME_HEAD_BYTES + size - frame->size;
    frame->bytes = bytes;
    frame->size = FRAME_HEAD_BYTES + size;
    return true;
}

struct frame *spool_add(enum frame_type type, struct payload payload, uint32_t events) {
    struct frame *frame = malloc(sizeof *frame);
    if (!frame)
        return NULL;
    uint64_t last = spool.newest ? spool.newest->number : spool.acknowledged;
    *frame = (struct frame){.number = last + 1, .type = type, .events = events};
    if (!spool_rewrite(frame, payload)) {
        free(frame);
        return NULL;
    }
    spool.bytes += sizeof *frame;
    *(spool.newest ? &spool.newest->next : &spool.oldest) = frame;
    if (!spool.unsent)
        spool.unsent = frame;
    return spool.newest = frame;
}

bool spool_extend(struct frame *frame, const void *bytes, size_t size, uint32_t events) {
    uint8_t *larger = realloc(frame->bytes, frame->size + size);
    if (!larger)
        return false;
    memcpy(larger + frame->size, bytes, size);
    frame_extend(frame->bytes = larger, size);
    frame->size += size;
    frame->events += events;
    spool.bytes += size;
    return true;
}

void spool_acknowledge(uint64_t number) {
    for (struct frame *frame; (frame = spool.oldest) && frame->number <= number;) {
        if (spool.unsent == frame)
            spool.unsent = frame->next;
        if (!(spool.oldest = frame->next))
            spool.newest = NULL;
        spool.acknowledged = frame->number;
        spool.bytes -= sizeof *frame + frame->size;
        free(frame->bytes);
        free(frame);
    }
}
