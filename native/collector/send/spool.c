#include "spool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "unsent.h"

#define FRAMES_PER_WRITE 16
#define BYTES_PER_READ (64u << 10)
#define SPILL_AGAIN_NS (100 * MILLISECOND_NS)

struct spool spool;
/* How much this connection has had: of the file, and once that is all, of `spool.unsent`. */
static uint64_t file_done;
static size_t frame_done;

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
    *frame = (struct frame){
        .number = spool.last + 1, .type = type, .events = events, .added_at = now_ns()};
    if (!spool_rewrite(frame, payload)) {
        free(frame);
        return NULL;
    }
    spool.bytes += sizeof *frame;
    spool.last++;
    spool.is_closed = type == FRAME_END;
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

static void drop_oldest(void) {
    struct frame *frame = spool.oldest;
    if (spool.unsent == frame) {
        spool.unsent = frame->next;
        frame_done = 0;
    }
    if (!(spool.oldest = frame->next))
        spool.newest = NULL;
    spool.bytes -= sizeof *frame + frame->size;
    free(frame->bytes);
    free(frame);
}

void spool_acknowledge(uint64_t number) {
    spool.acknowledged = number;
    if (number >= unsent.last)
        unsent_remove();
    while (spool.oldest && spool.oldest->number <= number)
        drop_oldest();
}

bool spool_is_empty(void) {
    return spool.acknowledged == spool.last;
}

static uint64_t first_owed_byte(void) {
    return unsent.fd < 0 ? 0 : unsent_offset_after(spool.acknowledged);
}

uint64_t spool_backlog(void) {
    return unsent.size - first_owed_byte() + spool.bytes;
}

void spool_rewind(void) {
    spool.unsent = spool.oldest;
    frame_done = 0;
    file_done = first_owed_byte();
}

bool spool_has_output(void) {
    return file_done < unsent.size || spool.unsent;
}

static ssize_t write_from_disk(int fd) {
    static uint8_t bytes[BYTES_PER_READ];
    errno = EIO; /* if the file has been cut */
    ssize_t size = pread(unsent.fd, bytes, MIN(sizeof bytes, unsent.size - file_done), file_done);
    size = size > 0 ? write(fd, bytes, size) : -1;
    file_done += MAX(size, 0);
    return size;
}

ssize_t spool_write(int fd) {
    if (file_done < unsent.size)
        return write_from_disk(fd);
    struct iovec parts[FRAMES_PER_WRITE];
    int count = 0;
    for (struct frame *frame = spool.unsent; frame && count < FRAMES_PER_WRITE;
         frame = frame->next, count++) {
        size_t done = count ? 0 : frame_done;
        parts[count] = (struct iovec){frame->bytes + done, frame->size - done};
    }
    ssize_t size = writev(fd, parts, count);
    for (size_t left = MAX(size, 0); left;) {
        size_t part = MIN(left, spool.unsent->size - frame_done);
        spool.begun = MAX(spool.begun, spool.unsent->number);
        left -= part;
        if ((frame_done += part) == spool.unsent->size) {
            spool.unsent = spool.unsent->next;
            frame_done = 0;
        }
    }
    return size;
}

static bool save_within(uint64_t allowance) {
    for (struct frame *frame; (frame = spool.oldest) && frame->size <= allowance;) {
        if (unsent.fd < 0) {
            if (!unsent_create(spool.acknowledged))
                return false;
            file_done = unsent.size;
        }
        if (!unsent_append(frame->bytes, frame->size))
            return false;
        allowance -= frame->size;
        file_done += frame == spool.unsent ? frame_done : frame->size;
        spool.begun = MAX(spool.begun, frame->number);
        drop_oldest();
    }
    return !spool.oldest;
}

bool spool_save(bool shares_disk) {
    errno = ENOSPC;
    return save_within(shares_disk ? unsent_allowance(true) : UINT64_MAX);
}

void spool_spill(void) {
    static uint64_t not_before;
    if (spool.oldest && now_ns() >= not_before && !save_within(unsent_allowance(false)))
        not_before = now_ns() + SPILL_AGAIN_NS;
}

void spool_adopt_file(void) {
    spool.acknowledged = unsent.base;
    spool.begun = spool.last = unsent.last;
    spool.is_closed = true;
}
