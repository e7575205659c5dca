#include "levels.h"

#include <stdlib.h>
#include <string.h>

#include "output/trace.h"
#include "quota.h"

#define RISING_ROWS 512
#define OTHER_ROWS_MIN 32
#define OTHER_ROWS_MAX 256
#define SITES_PER_OTHER_ROW 32
/* Noise is above its own average half of the time, so seldom this many looks in a row. */
#define RISING_LOOKS 6
#define AVERAGE_LOOKS 8

struct site_level {
    uint64_t seen, written, average;
    uint8_t looks_above_average;
    bool is_rising;
};

void levels_deinit(struct levels *levels) {
    free(levels->sites);
}

void levels_cover(struct levels *levels, uint32_t first_site, size_t count) {
    RESERVE(levels->sites, levels->capacity, count);
    size_t earlier = levels->count ? levels->first_site - first_site : 0;
    if (earlier) { /* threads need not log their sites in the order of their numbers */
        memmove(levels->sites + earlier, levels->sites, levels->count * sizeof *levels->sites);
        memset(levels->sites, 0, earlier * sizeof *levels->sites);
    }
    levels->first_site = first_site;
    levels->count = count;
}

void levels_note_written(struct levels *levels, uint32_t site, uint64_t bytes) {
    levels->sites[site - levels->first_site].written = bytes;
}

void levels_add(struct levels *levels, uint32_t site, int64_t bytes) {
    levels->sites[site - levels->first_site].seen += bytes;
}

static void judge(struct site_level *level) {
    uint64_t bytes = MAX((int64_t)level->seen, 0); /* as in the totals */
    /* Judged by the looks before, so that the fall which ends a rise is written too. */
    level->is_rising = level->looks_above_average == RISING_LOOKS;
    level->looks_above_average =
        bytes > level->average ? MIN(level->looks_above_average + 1, RISING_LOOKS) : 0;
    level->average += (int64_t)(bytes - level->average) / AVERAGE_LOOKS;
    level->seen = bytes;
}

static uint64_t move_of(const struct site_level *level) {
    return MAX(level->seen, level->written) - MIN(level->seen, level->written);
}

void levels_write(struct levels *levels, uint32_t image, uint64_t allocations) {
    struct quota quotas[2] = {0}; /* by `is_rising` */
    for (size_t i = 0; i < levels->count; i++) {
        struct site_level *level = &levels->sites[i];
        judge(level);
        quota_offer(&quotas[level->is_rising], move_of(level));
    }
    quota_share_out(&quotas[true], RISING_ROWS);
    quota_share_out(&quotas[false],
                    MIN(OTHER_ROWS_MIN + levels->count / SITES_PER_OTHER_ROW, OTHER_ROWS_MAX));

    uint32_t sites[RISING_ROWS + OTHER_ROWS_MAX], rows = 0;
    uint64_t bytes[COUNT_OF(sites)], slack = 0;
    for (size_t i = 0; i < levels->count; i++) {
        struct site_level *level = &levels->sites[i];
        if (quota_take(&quotas[level->is_rising], move_of(level))) {
            sites[rows] = levels->first_site + i;
            bytes[rows++] = level->written = level->seen;
        }
        slack = MAX(slack, move_of(level));
        level->seen = 0;
    }
    event_begin(EVENT_levels);
    PUT(uint64_t, now_ns());
    PUT(uint32_t, image);
    PUT(uint64_t, allocations);
    PUT(uint64_t, slack);
    PUT(uint32_t, rows);
    put_bytes(sites, rows * sizeof *sites);
    put_bytes(bytes, rows * sizeof *bytes);
    event_send(STREAM_HEAP);
}
