#include "totals.h"

#include <stdlib.h>

#include "trace.h"

#define BATCH 1024

/* The later half of a run, by which its growth is judged, has some 22 looks at any age. */
#define LOOKS_PER_AGE 32
#define LOOK_MIN_NS (125 * MILLISECOND_NS)
#define LOOK_MAX_NS (60 * SECOND_NS)
#define LOOK_NS_PER_COUNTER 2000

/* In the order of the event's fields. */
enum { ALLOCATIONS, ALLOCATED_BYTES, TEMPORARY, LIVE_BLOCKS, LIVE_BYTES, PEAK_BYTES, COLUMNS };

struct row {
    uint64_t value[COLUMNS];
};

struct batch {
    enum event event;
    uint32_t count;
    uint32_t sites[BATCH];
};

struct cell_walk {
    size_t record, at;
    uint32_t site; /* of the last cell, read once and checked */
};

/* The next cell that is in use, or NULL. */
static inline const struct cell *next_cell(const struct log *log, struct cell_walk *walk) {
    for (; log->first_site && walk->record < log->cells.count; walk->record++, walk->at = 0) {
        struct extent record = log->cells.items[walk->record];
        walk->at = MAX(walk->at, cells_begin(record.offset));
        while (walk->at + sizeof(struct cell) <= record.offset + record.size) {
            const struct cell *cell = log_at(log, walk->at);
            walk->at += sizeof *cell;
            walk->site = LOAD(cell->site);
            if (walk->site >= log->first_site && walk->site <= log->last_site)
                return cell;
        }
    }
    return NULL;
}

static size_t count_sites(const struct log *log) {
    return log->first_site ? log->last_site - log->first_site + 1 : 0;
}

static void add_cells(const struct log *log, struct row *rows) {
    uint64_t epoch = PEEK(log->segment->peak_epoch);
    /* With several threads, the last stretch of growth may not have been noticed as a peak. */
    bool peak_is_now = (int64_t)log_live_bytes(log) > PEEK(log->segment->peak_bytes);
    struct cell_walk walk = {0};
    for (const struct cell *cell; (cell = next_cell(log, &walk));) {
        uint64_t *sum = rows[walk.site - log->first_site].value;
        sum[ALLOCATIONS] += cell->allocations;
        sum[ALLOCATED_BYTES] += cell->allocated_bytes;
        sum[TEMPORARY] += cell->temporary;
        sum[LIVE_BLOCKS] += cell->live_blocks;
        sum[LIVE_BYTES] += cell->live_bytes;
        sum[PEAK_BYTES] += cell->epoch == epoch && !peak_is_now ? cell->at_peak : cell->live_bytes;
    }
}

static void send_batch(const struct log *log, const struct row *rows, struct batch *batch) {
    if (!batch->count)
        return;
    event_begin(batch->event);
    PUT(uint32_t, log->image);
    PUT(uint32_t, batch->count);
    put_bytes(batch->sites, batch->count * sizeof *batch->sites);
    for (int column = 0; column < COLUMNS; column++) {
        uint64_t wide[BATCH];
        uint32_t narrow[BATCH];
        for (size_t i = 0; i < batch->count; i++)
            narrow[i] = wide[i] = rows[batch->sites[i] - log->first_site].value[column];
        if (batch->event == EVENT_totals)
            put_bytes(narrow, batch->count * sizeof *narrow);
        else
            put_bytes(wide, batch->count * sizeof *wide);
    }
    event_send(STREAM_HEAP);
    batch->count = 0;
}

void totals_write(const struct log *log, struct written_totals *written) {
    if (!log->first_site)
        return;
    size_t count = count_sites(log);
    struct row *rows = allocate(count * sizeof *rows);
    add_cells(log, rows);
    levels_cover(&written->levels, log->first_site, count);
    RESERVE(written->digests, written->capacity, count);

    static struct batch narrow = {.event = EVENT_totals}, wide = {.event = EVENT_wide_totals};
    for (size_t i = 0; i < count; i++) {
        uint64_t digest = log->first_site + i, bits = 0;
        for (int column = 0; column < COLUMNS; column++) {
            /* A running program may be caught between a thread's free and another's allocation. */
            rows[i].value[column] = MAX((int64_t)rows[i].value[column], 0);
            digest = hash_step(digest, rows[i].value[column]);
            bits |= rows[i].value[column];
        }
        if (!bits || digest == written->digests[i])
            continue;
        written->digests[i] = digest;
        levels_note_written(&written->levels, log->first_site + i, rows[i].value[LIVE_BYTES]);
        struct batch *batch = bits >> 32 ? &wide : &narrow;
        batch->sites[batch->count++] = log->first_site + i;
        if (batch->count == BATCH)
            send_batch(log, rows, batch);
    }
    send_batch(log, rows, &narrow);
    send_batch(log, rows, &wide);
    free(rows);
}

static uint64_t next_look(const struct log *log, uint64_t age_ns) {
    uint64_t counters = count_sites(log);
    for (size_t i = 0; i < log->cells.count; i++)
        counters += log->cells.items[i].size / sizeof(struct cell);
    uint64_t wait = MIN(MAX(age_ns / LOOKS_PER_AGE, LOOK_MIN_NS), LOOK_MAX_NS);
    wait = MAX(wait, counters * LOOK_NS_PER_COUNTER);
    /* Unevenly, or a program's own rhythm could beat against ours and look like a slow rise. */
    return age_ns + wait * 3 / 4 + hash_step(0, age_ns) % (wait / 2);
}

void totals_poll(const struct log *log, struct written_totals *written, uint64_t age_ns) {
    if (age_ns < MAX(written->next_age, LOOK_MIN_NS))
        return;
    levels_cover(&written->levels, log->first_site, count_sites(log));
    uint64_t allocations = 0;
    struct cell_walk walk = {0};
    for (const struct cell *cell; (cell = next_cell(log, &walk));) {
        allocations += cell->allocations;
        levels_add(&written->levels, walk.site, cell->live_bytes);
    }
    levels_write(&written->levels, log->image, allocations);
    written->next_age = next_look(log, age_ns);
}

void totals_deinit(struct written_totals *written) {
    free(written->digests);
    levels_deinit(&written->levels);
}

static uint32_t send_verdicts(uint32_t image, const struct site_verdicts *sites, size_t count) {
    static uint32_t site[BATCH * VERDICTS], held[BATCH * HOLDERS], holder[BATCH * HOLDERS];
    static uint64_t bytes[BATCH * VERDICTS], blocks[BATCH * VERDICTS];
    static uint8_t kind[BATCH * VERDICTS];
    uint32_t rows = 0, holds = 0;
    for (const struct site_verdicts *verdicts = sites; verdicts < sites + count; verdicts++) {
        for (int i = 0; i < VERDICTS; i++) {
            site[rows] = verdicts->site;
            kind[rows] = i;
            bytes[rows] = verdicts->bytes[i];
            blocks[rows] = verdicts->blocks[i];
            rows += blocks[rows] != 0;
        }
        for (int i = 0; i < HOLDERS; i++) {
            held[holds] = verdicts->site;
            holder[holds] = verdicts->holders[i];
            holds += holder[holds] != 0;
        }
    }
    event_begin(EVENT_verdicts);
    PUT(uint32_t, image);
    PUT(uint32_t, rows);
    put_bytes(site, rows * sizeof *site);
    put_bytes(kind, rows * sizeof *kind);
    put_bytes(bytes, rows * sizeof *bytes);
    put_bytes(blocks, rows * sizeof *blocks);
    PUT(uint32_t, holds);
    put_bytes(held, holds * sizeof *held);
    put_bytes(holder, holds * sizeof *holder);
    event_send(STREAM_HEAP);
    return rows;
}

uint32_t verdicts_write(const struct log *log, uint32_t scan) {
    uint32_t rows = 0;
    for (size_t i = 0; i < log->verdicts.count; i++) {
        struct extent extent = log->verdicts.items[i];
        const struct verdicts_record *record = log_at(log, extent.offset);
        size_t count = PEEK(record->count);
        if (PEEK(record->scan) == scan && count <= BATCH &&
            count <= (extent.size - sizeof *record) / sizeof *record->sites)
            rows += send_verdicts(log->image, record->sites, count);
    }
    return rows;
}
