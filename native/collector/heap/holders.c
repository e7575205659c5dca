#include "holders.h"

#include <stdlib.h>
#include <string.h>

#include "holdings.h"
#include "output/binaries.h"
#include "output/trace.h"

#define PUT_EACH(type, items, count, value)                                    \
    for (const __typeof__(*items) *each = items; each < items + count; each++) \
    PUT(type, value)

static uint32_t locate(struct log *log, enum holder_kind kind, uint64_t word) {
    return !word || kind == HOLDER_MAPPING ? word
           : kind == HOLDER_STACK          ? log_locate(log, word)
                                           : log_locate_variable(log, word);
}

static void send_holders(struct log *log, struct holders_record *record) {
    static const char *const kinds[] = {
#define X(name, text) text,
        HOLDER_KINDS(X)
#undef X
    };
    struct holder_root *roots = record->roots;
    const struct holding *rows = (const struct holding *)(roots + record->root_count);
    for (struct holder_root *root = roots; root < roots + record->root_count; root++) {
        root->kind = MIN(root->kind, HOLDER_KIND_COUNT - 1);
        root->first = locate(log, root->kind, root->first);
        root->last = locate(log, root->kind, root->last);
    }
    locations_flush();
    event_begin(EVENT_holders);
    PUT(uint32_t, log->image);
    put_string(cause_name(record->cause));
    PUT(uint32_t, record->total);
    PUT(uint32_t, record->root_count);
    for (size_t i = 0; i < record->root_count; i++)
        put_string(kinds[roots[i].kind]);
    PUT_EACH(int32_t, roots, record->root_count, each->tid);
    PUT_EACH(uint32_t, roots, record->root_count, each->first);
    PUT_EACH(uint32_t, roots, record->root_count, each->last);
    PUT(uint32_t, record->row_count);
    PUT_EACH(uint32_t, rows, record->row_count, each->site);
    PUT_EACH(uint64_t, rows, record->row_count, each->bytes);
    PUT_EACH(uint32_t, rows, record->row_count, each->blocks);
    PUT_EACH(uint32_t, rows, record->row_count, each->nearest);
    PUT_EACH(uint32_t, rows, record->row_count, each->low);
    PUT_EACH(uint32_t, rows, record->row_count, each->high);
    PUT_EACH(uint32_t, rows, record->row_count, each->via);
    event_send(STREAM_HEAP);
}

void holders_write(struct log *log, uint32_t scan) {
    for (size_t i = 0; i < log->holders.count; i++) {
        struct extent extent = log->holders.items[i];
        const struct holders_record *shared = log_at(log, extent.offset);
        if (PEEK(shared->scan) != scan)
            continue;
        struct holders_record *record = memcpy(allocate(extent.size), shared, extent.size);
        size_t size = sizeof *record + record->root_count * sizeof(struct holder_root) +
                      record->row_count * sizeof(struct holding);
        if (size <= extent.size &&
            MAX(record->root_count, record->row_count) <= HOLDINGS_PER_RECORD)
            send_holders(log, record);
        free(record);
    }
}
