#include "mistakes.h"

#include <stdlib.h>
#include <string.h>

#include "base/chunk.h"
#include "errors.h"
#include "output/binaries.h"
#include "output/trace.h"
#include "sites.h"
#include "stacks.h"

#define LARGEST_RECORD (sizeof(struct error_record) + 8 * STACK_MAX_FRAMES + 3 * ERROR_TEXT_BYTES)

#define X(name, text) text,
static const char *const kinds[] = {ERROR_KINDS(X)}, *const places[] = {ERROR_PLACES(X)};
static const char *const accesses[] = {ERROR_ACCESSES(X)}, *const moments[] = {ERROR_MOMENTS(X)};
#undef X

static bool is_sound(const struct error_record *record, uint32_t size) {
    const struct error_facts *facts = &record->facts;
    return record->depth <= MIN(STACK_MAX_FRAMES, (size - sizeof *record) / 8) &&
           record->end < STACK_END_COUNT && facts->kind < COUNT_OF(kinds) &&
           facts->place < COUNT_OF(places) && facts->access < COUNT_OF(accesses) &&
           facts->noticed < COUNT_OF(moments);
}

static void put_facts(const struct error_record *record) {
    const struct error_facts *facts = &record->facts;
    put_string(kinds[facts->kind]);
    put_string(places[facts->place]);
    put_string(accesses[facts->access]);
    put_string(moments[facts->noticed]);
    put_string(stacks_allocator_name(facts->function - 1u));
    PUT(int32_t, facts->signal);
    PUT(int32_t, facts->code);
    PUT(int32_t, facts->sender);
    PUT(uint64_t, facts->address);
    PUT(uint64_t, facts->size);
    PUT(int64_t, facts->offset);
    PUT(uint32_t, facts->allocated_site);
    PUT(uint32_t, facts->freed_site);
    const char *message = (const char *)(record->frames + record->depth);
    put_string(message);
    put_string(message + strlen(message) + 1);
}

static void send_loss(const struct log *log, const char *what, enum cause cause, uint64_t count) {
    event_begin_task(EVENT_errors_loss, now_ns(), log->image, log->pid);
    put_string(what);
    put_string(cause_name(cause));
    PUT(uint64_t, count);
    event_send(STREAM_HEAP);
}

static void send_record(struct log *log, const struct error_record *record, bool is_error,
                        uint32_t number) {
    static uint32_t frames[STACK_MAX_FRAMES];
    sites_recall(log, record->facts.allocated_site);
    sites_recall(log, record->facts.freed_site);
    if (record->facts.allocated_site || record->facts.freed_site)
        sites_write(log);
    for (unsigned i = 0; i < record->depth; i++)
        frames[i] = log_locate(log, record->frames[i]);
    locations_flush();
    event_begin_task(is_error ? EVENT_error : EVENT_error_thread,
                     record->time_ns ? record->time_ns : now_ns(), log->image, log->pid);
    PUT(uint32_t, number);
    PUT(int32_t, record->tid);
    put_string(record->thread);
    if (is_error)
        put_facts(record);
    put_string(stacks_ending_name(record->end));
    PUT(uint32_t, record->depth);
    put_bytes(frames, record->depth * sizeof *frames);
    event_send(STREAM_HEAP);
}

static struct error_record *copy_record(const struct log *log, uint32_t offset, uint32_t size) {
    struct error_record *record = memcpy(allocate(size + 2), log_at(log, offset), size);
    record->thread[sizeof record->thread - 1] = 0;
    return record;
}

void mistakes_read(struct log *log, struct record header) {
    if (header.size < sizeof(struct error_record) || header.size > LARGEST_RECORD)
        return;
    struct error_record *record = copy_record(log, log->next, header.size);
    if (header.type == RECORD_ERROR_THREAD && !record->tid) {
        send_loss(log, "threads", record->cause, 0);
    } else if (is_sound(record, header.size)) {
        if (header.type == RECORD_ERROR) {
            RESERVE(log->errors, log->error_capacity, log->error_count + 1);
            log->errors[log->error_count++] =
                (struct logged_error){log->next, header.size, 1, 0, this_chunk.serial};
        }
        send_record(log, record, header.type == RECORD_ERROR, log->error_count);
    }
    free(record);
}

static void send_again(struct log *log, struct logged_error *error) {
    struct error_record *record = copy_record(log, error->offset, error->size);
    record->time_ns = 0;
    if (is_sound(record, error->size))
        send_record(log, record, true, error - log->errors + 1);
    error->told_in = this_chunk.serial;
    free(record);
}

void mistakes_end_chunk(struct log *log) {
    for (size_t i = 0; i < log->error_count; i++)
        log->errors[i].count_before = log->errors[i].written_count;
}

void mistakes_write_counts(struct log *log) {
    for (size_t i = 0; i < log->error_count; i++) {
        struct logged_error *error = &log->errors[i];
        uint32_t count = PEEK(((const struct error_record *)log_at(log, error->offset))->count);
        if (count <= error->written_count)
            continue;
        if (error->told_in != this_chunk.serial)
            send_again(log, error);
        event_begin(EVENT_error_count);
        PUT(uint32_t, log->image);
        PUT(uint32_t, i + 1);
        PUT(uint32_t, (error->written_count = count) - error->count_before);
        event_send(STREAM_HEAP);
    }
    uint32_t dropped = PEEK(log->segment->errors_dropped);
    if (dropped > log->errors_dropped)
        send_loss(log, "errors", CAUSE_TABLE_FULL, log->errors_dropped = dropped);
}
