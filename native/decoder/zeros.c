#include "zeros.h"

#define WIDE_TIMESTAMP_BITS 24
#define SHORT_RUN_BYTES 32
#define SECTOR_BYTES 512

/* False if the zeros from `start` number `enough`, or may do so past the window's end. */
static bool zeros_fall_short(struct decoder *decoder, uint64_t start, uint64_t enough) {
    uint64_t count = cursor_zeros_after(&decoder->cursor, start, enough);
    if (count >= enough)
        return decoder_fail(decoder, FAULT_ZEROED, 0);
    bool at_end = (start + 7) / 8 + count >= decoder->cursor.end / 8;
    return !(at_end && decoder->beyond) || decoder_overrun(decoder);
}

bool check_blank_header(struct decoder *decoder, const struct node *header) {
    if (decoder->clock_width < WIDE_TIMESTAMP_BITS)
        return true;
    if (decoder->clock_width == 64)
        return decoder_fail(decoder, FAULT_ZEROED, 0);
    struct cursor start = decoder->cursor;
    start.position = decoder->event_start;
    cursor_align(&start, header->alignment);
    uint64_t before = cursor_zeros_before(&start, start.position, SHORT_RUN_BYTES - 3);
    return zeros_fall_short(decoder, start.position, SHORT_RUN_BYTES - before);
}

bool check_blank_event(struct decoder *decoder) {
    uint64_t bytes = (decoder->cursor.position - decoder->event_start) / 8;
    uint64_t enough = bytes * (decoder->clock_width ? 2 : 8);
    return zeros_fall_short(decoder, decoder->event_start,
                            enough > SECTOR_BYTES ? enough : SECTOR_BYTES);
}

bool blame_zeros(struct decoder *decoder, uint64_t start) {
    const struct cursor *cursor = &decoder->cursor;
    enum fault fault = decoder->fault;
    if (fault != FAULT_ZEROED && fault != FAULT_EVENT_ID && fault != FAULT_TIME &&
        fault != FAULT_TAG && fault != FAULT_OVERRUN)
        return false;
    bool blank = !decoder->header_bits && (decoder->clock_width || fault == FAULT_EVENT_ID);
    if (cursor_zeros_after(cursor, cursor->position, SHORT_RUN_BYTES) == SHORT_RUN_BYTES &&
        cursor_zeros_before(cursor, cursor->position, 1) && fault != FAULT_OVERRUN)
        decoder->fault = FAULT_ZEROED;
    blank = blank && cursor_zeros_after(cursor, start, 3) == 3;
    bool reaches = blank || fault == FAULT_ZEROED ||
                   cursor_zeros_after(cursor, start, SHORT_RUN_BYTES) == SHORT_RUN_BYTES;
    return reaches && cursor_zeros_before(cursor, start, 1);
}
