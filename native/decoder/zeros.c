#include "zeros.h"

#define WIDE_TIMESTAMP_BITS 24
#define SHORT_RUN_BYTES 32
#define SECTOR_BYTES 512

/* Zeros that cover the end of a packet's content go on through its padding. */
static struct cursor with_padding(const struct decoder *decoder) {
    struct cursor cursor = decoder->cursor;
    cursor.end = decoder->sight;
    return cursor;
}

/* False if the zeros from `start` number `enough`, or may do so past the window's end. */
static bool zeros_fall_short(struct decoder *decoder, const struct cursor *start, uint64_t enough) {
    uint64_t count = cursor_zeros_after(start, start->position, enough);
    if (count >= enough)
        return decoder_fail(decoder, FAULT_ZEROED, 0);
    bool at_end = (start->position + 7) / 8 + count >= decoder->cursor.end / 8;
    return !(at_end && decoder->beyond) || decoder_overrun(decoder);
}

bool check_blank_header(struct decoder *decoder, const struct node *header) {
    if (decoder->clock_width < WIDE_TIMESTAMP_BITS)
        return true;
    if (decoder->clock_width == 64)
        return decoder_fail(decoder, FAULT_ZEROED, 0);
    struct cursor start = with_padding(decoder);
    start.position = decoder->event_start;
    cursor_align(&start, header->alignment);
    uint64_t before = cursor_zeros_before(&start, start.position, SHORT_RUN_BYTES - 3);
    return zeros_fall_short(decoder, &start, SHORT_RUN_BYTES - before);
}

bool check_blank_event(struct decoder *decoder) {
    uint64_t bytes = (decoder->cursor.position - decoder->event_start) / 8;
    uint64_t enough = bytes * (decoder->clock_width ? 2 : 8);
    struct cursor start = decoder->cursor;
    start.position = decoder->event_start;
    return zeros_fall_short(decoder, &start, enough > SECTOR_BYTES ? enough : SECTOR_BYTES);
}

bool blame_zeros(struct decoder *decoder, uint64_t start) {
    enum fault fault = decoder->fault;
    if (fault != FAULT_ZEROED && fault != FAULT_EVENT_ID && fault != FAULT_TIME &&
        fault != FAULT_TAG && fault != FAULT_OVERRUN && fault != FAULT_BACKWARDS)
        return false;
    struct cursor seen = with_padding(decoder);
    bool from_start = cursor_zeros_after(&seen, start, SHORT_RUN_BYTES) == SHORT_RUN_BYTES;
    bool from_header = fault != FAULT_OVERRUN && cursor_zeros_before(&seen, seen.position, 1) &&
                       cursor_zeros_after(&seen, seen.position, SHORT_RUN_BYTES) == SHORT_RUN_BYTES;
    bool blank = !decoder->header_bits && (decoder->clock_width || fault == FAULT_EVENT_ID) &&
                 fault != FAULT_OVERRUN && fault != FAULT_BACKWARDS &&
                 cursor_zeros_after(&seen, start, 3) == 3;
    if (from_start || from_header)
        decoder->fault = FAULT_ZEROED;
    return (fault == FAULT_ZEROED || from_start || blank) && cursor_zeros_before(&seen, start, 1);
}
