#include "totals.h"

#include <stdlib.h>
#include <string.h>

#include "base/chunk.h"
#include "coverage.h"
#include "holders.h"
#include "mistakes.h"
#include "output/trace.h"
#include "quota.h"
#include "sites.h"

#define BATCH 1024

/* The later half of a run, by which its growth is judged, has some 22 looks at any age. */
#define LOOKS_PER_AGE 32
#define LOOK_MIN_NS (125 * MILLISECOND_NS)
#define LOOK_MAX_NS (60 * SECOND_NS)
#define LOOK_NS_PER_COUNTER 2000

/* In the order of the event's fields. */
enum { LIVE_BLOCKS = COUNTS, LIVE_BYTES, PEAK_BYTES, COLUMNS };

struct row {
    uint64_t value[COLUMNS];
};

struct batch {
    enum event event;
    uint32_t count;
    uint32_t sites[BATCH];
    uint8_t first[BATCH], last[BATCH]; /* of their stretches, which a move does not have */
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

/* Makes room for the sites that are new. Threads need not log theirs in the order of the numbers.
 */
static void cover(const struct log *log, struct written_totals *written) {
    size_t known = written->levels.count;
    size_t earlier = known ? written->levels.first_site - log->first_site : 0;
    RESERVE(written->sites, written->capacity, count_sites(log));
    if (earlier) {
        memmove(written->sites + earlier, written->sites, known * sizeof *written->sites);
        memset(written->sites, 0, earlier * sizeof *written->sites);
    }
    if (this_chunk.serial)
        RESERVE(written->before, written->before_capacity, count_sites(log));
    if (earlier && written->before) {
        memmove(written->before + earlier, written->before, known * sizeof *written->before);
        memset(written->before, 0, earlier * sizeof *written->before);
    }
    levels_cover(&written->levels, log->first_site, count_sites(log));
}

static bool is_shown(const struct written_site *site) {
    return site->digest || site->live_bytes || site->peak_bytes;
}

/* Leaves this chunk's counts, and sees to it that it has the stack of each site that shows. */
static void confine_to_chunk(struct log *log, const struct written_totals *written,
                             struct row *rows) {
    for (size_t i = 0; i < count_sites(log); i++) {
        uint64_t *value = rows[i].value, bits = 0;
        for (int column = 0; column < COLUMNS; column++) {
            if (column < COUNTS)
                value[column] -= MIN(value[column], written->before[i][column]);
            bits |= value[column];
        }
        if (bits || is_shown(&written->sites[i]))
            sites_recall(log, log->first_site + i);
    }
    sites_write(log);
}

/* Returns a row for each site, for the caller to free. */
static struct row *sum_cells(struct log *log, struct written_totals *written) {
    struct row *rows = allocate(count_sites(log) * sizeof *rows);
    cover(log, written);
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
    /* A running program may be caught between a thread's free and another's allocation. */
    for (size_t i = 0; i < count_sites(log); i++)
        for (int column = 0; column < COLUMNS; column++)
            rows[i].value[column] = MAX((int64_t)rows[i].value[column], 0);
    if (this_chunk.serial > 1)
        confine_to_chunk(log, written, rows);
    return rows;
}

static void send_batch(const struct log *log, const struct row *rows, struct batch *batch) {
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
    if (batch->event != EVENT_moved_totals) {
        put_bytes(batch->first, batch->count);
        put_bytes(batch->last, batch->count);
    }
    event_send(STREAM_HEAP);
    batch->count = 0;
}

static void add_row(const struct log *log, const struct row *rows, size_t index,
                    struct stretch stretch, struct batch *batch) {
    if (batch->count == BATCH)
        send_batch(log, rows, batch);
    batch->first[batch->count] = stretch.first;
    batch->last[batch->count] = stretch.last;
    batch->sites[batch->count++] = log->first_site + index;
}

static void note_written(struct written_site *site, const struct row *row, uint64_t digest) {
    site->digest = digest;
    site->live_bytes = row->value[LIVE_BYTES];
    site->peak_bytes = row->value[PEAK_BYTES];
}

static void write_totals(struct log *log, struct written_totals *written, bool ends_chunk) {
    static struct batch narrow, wide; /* with initialisers, all of them would be in the file */
    narrow.event = EVENT_totals;
    wide.event = EVENT_wide_totals;
    sites_write(log);
    mistakes_write_counts(log);
    coverage_write(log);
    struct row *rows = sum_cells(log, written);
    for (size_t i = 0; i < count_sites(log); i++) {
        uint64_t digest = log->first_site + i, bits = 0;
        for (int column = 0; column < COLUMNS; column++) {
            digest = hash_step(digest, rows[i].value[column]);
            bits |= rows[i].value[column];
        }
        /* In a chunk, a site that only frees is left with nothing but zeros. */
        struct written_site *site = &written->sites[i];
        bits |= this_chunk.serial && is_shown(site);
        if (!bits || digest == site->digest)
            continue;
        note_written(site, &rows[i], digest);
        levels_note_written(&written->levels, log->first_site + i, rows[i].value[LIVE_BYTES]);
        struct stretch stretch = counts_close(&site->counts, rows[i].value, written->looks);
        add_row(log, rows, i, stretch, bits >> 32 ? &wide : &narrow);
    }
    if (narrow.count)
        send_batch(log, rows, &narrow);
    if (wide.count)
        send_batch(log, rows, &wide);
    for (size_t i = 0; ends_chunk && i < count_sites(log); i++) {
        for (int column = 0; column < COUNTS; column++)
            written->before[i][column] += rows[i].value[column];
        written->sites[i].counts = (struct site_counts){0};
        /* One whose blocks are all of size 0 must be told of again too, even if it frees them. */
        written->sites[i].digest = rows[i].value[LIVE_BLOCKS] != 0;
    }
    free(rows);
}

void totals_write(struct log *log, struct written_totals *written) {
    write_totals(log, written, false);
}

void totals_end_chunk(struct log *log, struct written_totals *written) {
    write_totals(log, written, true);
}

struct change {
    int64_t live, peak;
};

static struct change change_of(const struct row *row, const struct written_site *site) {
    return (struct change){row->value[LIVE_BYTES] - site->live_bytes,
                           row->value[PEAK_BYTES] - site->peak_bytes};
}

static uint64_t size_of(struct change change) {
    return MAX(llabs(change.live), llabs(change.peak));
}

uint64_t totals_largest_move(struct log *log, struct written_totals *written) {
    struct row *rows = sum_cells(log, written);
    uint64_t largest = 0;
    for (size_t i = 0; i < count_sites(log); i++)
        largest = MAX(largest, size_of(change_of(&rows[i], &written->sites[i])));
    free(rows);
    return largest;
}

/* The highest power of two such that the smaller changes may all be left out. Those of a program
 * that merely churns cancel each other, while those of a rise over many stacks add up. */
static uint64_t least_to_write(const struct row *rows, const struct written_site *sites,
                               size_t count, uint64_t tolerance) {
    struct change by_bits[64] = {0}, left_out = {0};
    for (size_t i = 0; i < count; i++) {
        struct change change = change_of(&rows[i], &sites[i]);
        struct change *sum = &by_bits[63 - __builtin_clzll(size_of(change) | 1)];
        if (size_of(change) < tolerance)
            *sum = (struct change){sum->live + change.live, sum->peak + change.peak};
    }
    uint64_t least = 1;
    for (int bits = 0; 2ull << bits <= tolerance; bits++) {
        left_out.live += by_bits[bits].live;
        left_out.peak += by_bits[bits].peak;
        least = size_of(left_out) <= tolerance ? 2ull << bits : least;
    }
    return least;
}

size_t totals_write_moves(struct log *log, struct written_totals *written, uint64_t tolerance) {
    static struct batch batch;
    batch.event = EVENT_moved_totals;
    sites_write(log);
    struct row *rows = sum_cells(log, written);
    uint64_t least = least_to_write(rows, written->sites, count_sites(log), tolerance);
    size_t size = 0;
    for (size_t i = 0; i < count_sites(log); i++) {
        if (size_of(change_of(&rows[i], &written->sites[i])) < least)
            continue;
        note_written(&written->sites[i], &rows[i], 0);
        add_row(log, rows, i, (struct stretch){0}, &batch);
        size += sizeof *batch.sites + sizeof *rows;
    }
    send_batch(log, rows, &batch); /* even an empty one says that the disk has caught up */
    free(rows);
    return size;
}

uint64_t totals_counters(const struct log *log) {
    uint64_t counters = count_sites(log);
    for (size_t i = 0; i < log->cells.count; i++)
        counters += log->cells.items[i].size / sizeof(struct cell);
    return counters;
}

static uint64_t next_look(const struct log *log, uint64_t age_ns) {
    uint64_t wait = MIN(age_ns, rotation.period_ns) / LOOKS_PER_AGE;
    wait = MIN(MAX(wait, LOOK_MIN_NS), LOOK_MAX_NS);
    wait = MAX(wait, totals_counters(log) * LOOK_NS_PER_COUNTER);
    /* Unevenly, or a program's own rhythm could beat against ours and look like a slow rise. */
    return age_ns + wait * 3 / 4 + hash_step(0, age_ns) % (wait / 2);
}

/* A call weighs as much as the mean block, so that neither many calls nor many bytes wait long. */
static uint64_t unwritten(const struct site_counts *site, const struct row *row,
                          uint64_t mean_bytes) {
    if (!site->is_unwritten)
        return 0;
    uint64_t calls = row->value[ALLOCATIONS] - site->written_allocations;
    return MAX(calls * mean_bytes, row->value[ALLOCATED_BYTES] - site->written_bytes) | 1;
}

static void write_counts(const struct log *log, const struct row *rows,
                         struct written_totals *written) {
    uint64_t calls = 0, bytes = 0;
    for (size_t i = 0; i < count_sites(log); i++) {
        struct site_counts *site = &written->sites[i].counts;
        counts_see(site, rows[i].value, written->looks);
        calls += rows[i].value[ALLOCATIONS] - site->written_allocations;
        bytes += rows[i].value[ALLOCATED_BYTES] - site->written_bytes;
    }
    uint64_t mean_bytes = bytes / MAX(calls, 1) + 1;
    struct quota quota = {0};
    for (size_t i = 0; i < count_sites(log); i++)
        quota_offer(&quota, unwritten(&written->sites[i].counts, &rows[i], mean_bytes));
    quota_share_out(&quota, counts_room(count_sites(log)));

    static struct counts_batch batch;
    batch.count = 0;
    for (size_t i = 0; i < count_sites(log); i++) {
        struct site_counts *site = &written->sites[i].counts;
        if (quota_take(&quota, unwritten(site, &rows[i], mean_bytes)))
            counts_add(&batch, log->first_site + i, rows[i].value,
                       counts_close(site, rows[i].value, written->looks));
    }
    counts_send(&batch, log->image);
}

void totals_poll(struct log *log, struct written_totals *written, uint64_t age_ns) {
    if (age_ns < MAX(written->next_age, LOOK_MIN_NS))
        return;
    sites_write(log);
    struct row *rows = sum_cells(log, written);
    uint64_t allocations = 0;
    for (size_t i = 0; i < count_sites(log); i++) {
        allocations += rows[i].value[ALLOCATIONS];
        levels_add(&written->levels, log->first_site + i, rows[i].value[LIVE_BYTES]);
    }
    write_counts(log, rows, written); /* first, since the levels end the interval */
    free(rows);
    levels_write(&written->levels, log->image, allocations);
    written->looks++;
    written->next_age = next_look(log, age_ns);
}

void totals_deinit(struct written_totals *written) {
    free(written->sites);
    free(written->before);
    levels_deinit(&written->levels);
}

static uint32_t send_verdicts(struct log *log, const struct site_verdicts *sites, size_t count) {
    static uint32_t site[BATCH * VERDICTS], held[BATCH * HOLDERS], holder[BATCH * HOLDERS];
    static uint64_t bytes[BATCH * VERDICTS], blocks[BATCH * VERDICTS];
    static uint8_t kind[BATCH * VERDICTS];
    uint32_t rows = 0, holds = 0;
    for (const struct site_verdicts *verdicts = sites; verdicts < sites + count; verdicts++) {
        sites_recall(log, verdicts->site);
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
    sites_write(log);
    event_begin(EVENT_verdicts);
    PUT(uint32_t, log->image);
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

uint32_t verdicts_write(struct log *log, uint32_t scan) {
    sites_write(log);
    holders_write(log, scan);
    uint32_t rows = 0;
    for (size_t i = 0; i < log->verdicts.count; i++) {
        struct extent extent = log->verdicts.items[i];
        const struct verdicts_record *record = log_at(log, extent.offset);
        size_t count = PEEK(record->count);
        if (PEEK(record->scan) == scan && count <= BATCH &&
            count <= (extent.size - sizeof *record) / sizeof *record->sites)
            rows += send_verdicts(log, record->sites, count);
    }
    return rows;
}
