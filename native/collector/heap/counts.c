#include "counts.h"

#include "output/trace.h"

#define LEAST_ROWS 16
#define SITES_PER_ROW 256

void counts_see(struct site_counts *site, const uint64_t values[COUNTS], uint16_t look) {
    uint64_t sum = values[ALLOCATIONS] + values[ALLOCATED_BYTES] + values[TEMPORARY];
    if (sum == site->seen)
        return;
    site->seen = sum;
    site->first_look = site->is_unwritten ? site->first_look : look;
    site->last_look = look;
    site->is_unwritten = true;
}

static uint8_t looks_since(uint16_t then, uint16_t now) {
    return MIN((uint16_t)(now - then), UINT8_MAX);
}

struct stretch counts_close(struct site_counts *site, const uint64_t values[COUNTS],
                            uint16_t look) {
    struct stretch stretch = {0};
    counts_see(site, values, look);
    if (site->is_unwritten)
        stretch = (struct stretch){looks_since(site->first_look, look),
                                   looks_since(site->last_look, look)};
    site->written_allocations = values[ALLOCATIONS];
    site->written_bytes = values[ALLOCATED_BYTES];
    site->is_unwritten = false;
    return stretch;
}

size_t counts_room(size_t sites) {
    return MIN(LEAST_ROWS + sites / SITES_PER_ROW, COUNTS_ROWS);
}

void counts_add(struct counts_batch *batch, uint32_t site, const uint64_t values[COUNTS],
                struct stretch stretch) {
    for (int column = 0; column < COUNTS; column++)
        batch->values[column][batch->count] = values[column];
    batch->first[batch->count] = stretch.first;
    batch->last[batch->count] = stretch.last;
    batch->sites[batch->count++] = site;
}

void counts_send(const struct counts_batch *batch, uint32_t image) {
    if (!batch->count)
        return;
    uint64_t bits = 0;
    for (int column = 0; column < COUNTS; column++)
        for (size_t i = 0; i < batch->count; i++)
            bits |= batch->values[column][i];
    event_begin(bits >> 32 ? EVENT_wide_counts : EVENT_counts);
    PUT(uint32_t, image);
    PUT(uint32_t, batch->count);
    put_bytes(batch->sites, batch->count * sizeof *batch->sites);
    for (int column = 0; column < COUNTS; column++)
        for (size_t i = 0; i < batch->count; i++)
            if (bits >> 32)
                PUT(uint64_t, batch->values[column][i]);
            else
                PUT(uint32_t, batch->values[column][i]);
    put_bytes(batch->first, batch->count);
    put_bytes(batch->last, batch->count);
    event_send(STREAM_HEAP);
}
