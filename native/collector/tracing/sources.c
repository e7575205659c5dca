#include "sources.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "absences.h"
#include "base/options.h"
#include "chunks.h"
#include "filters.h"
#include "output/trace.h"
#include "streams.h"

struct source *sources;

static char *rules;
static size_t rules_size, rules_capacity;
static bool changed;

static bool matches(const char *glob, const char *name) {
    return !fnmatch(glob, name, FNM_NOESCAPE);
}

static void append_rule(char sign, const char *glob) {
    RESERVE(rules, rules_capacity, rules_size + strlen(glob) + 3);
    rules_size += sprintf(rules + rules_size, "%c%s", sign, glob) + 1;
}

static const char *all_rules(void) {
    if (!rules) {
        RESERVE(rules, rules_capacity, 1);
        for (char **rule = options.rules; *rule; rule++)
            append_rule(**rule, *rule + 1);
    }
    return rules;
}

static void set_switch(const struct source *source, uint32_t number, uint8_t value) {
    uint8_t *place = (uint8_t *)log_at(source->log, source->switches + number);
    if (source->switches && PEEK(*place) != value)
        POKE(*place, value);
}

/* Events that were written while it was on are kept after it is switched off. Only those of a
 * tracepoint that was never wanted are not. */
static void decide(struct source *source, uint32_t number) {
    struct source_tracepoint *tracepoint = &source->tracepoints[number];
    uint8_t value = rules_decide(all_rules(), &tracepoint->type->description, matches);
    if (tracepoint->type->description.absence)
        absence_report(source->log, tracepoint->type, value != 0);
    tracepoint->wanted |= value != 0;
    if (value)
        filters_note(tracepoint->type);
    if (tracepoint->type->description.kind == KIND_SPAN)
        tracepoint[1].wanted = tracepoint->wanted;
    set_switch(source, number, value);
}

static void read_tracepoint(struct source *source, uint32_t size) {
    struct tracepoint_record *record;
    if (size <= sizeof *record || size > 4 * MAX_LTTNG_DESCRIPTION_BYTES)
        return;
    record = memcpy(allocate(size + 1), log_at(source->log, source->log->next), size);
    uint32_t number = record->number, count = record->constant_count;
    struct type *type =
        number < MAX_TRACEPOINTS - 1 && count < (size - sizeof *record) / sizeof(uint64_t)
            ? type_for((char *)(record->constants + count), record->constants, count)
            : NULL;
    free(record);
    if (!type)
        return;
    RESERVE(source->tracepoints, source->tracepoint_capacity, number + 2ul);
    source->tracepoints[number] = (struct source_tracepoint){type, .record = source->log->next};
    if (type->description.kind == KIND_SPAN)
        source->tracepoints[number + 1] = (struct source_tracepoint){.type = type};
    decide(source, number);
}

static struct source *source_of(struct log *log) {
    if (!log->source) {
        log->source = allocate(sizeof *log->source);
        *log->source = (struct source){log, sources, .link = &sources};
        if (sources)
            sources->link = &log->source->next;
        sources = log->source;
    }
    return log->source;
}

void source_read_record(struct log *log, struct record record) {
    if (record.type == RECORD_TRACEPOINT) {
        read_tracepoint(source_of(log), record.size);
    } else if (record.type == RECORD_SWITCHES && record.size > MAX_TRACEPOINTS) {
        uint32_t first = PEEK(((const struct switches_record *)log_at(log, log->next))->first);
        if (first <= record.size - MAX_TRACEPOINTS)
            source_of(log)->switches = log->next + first;
    } else if (record.type == RECORD_CHUNK && record.size == sizeof(struct chunk)) {
        struct source *source = source_of(log);
        RESERVE(source->chunks, source->chunk_capacity, source->chunk_count + 1);
        source->chunks[source->chunk_count++] = (struct source_chunk){log->next, 0};
    }
}

#define EACH_TRACEPOINT(tracepoint, source)                                                \
    for (struct source_tracepoint *tracepoint = (source)->tracepoints;                     \
         tracepoint && tracepoint < (source)->tracepoints + (source)->tracepoint_capacity; \
         tracepoint++)                                                                     \
        if (tracepoint->record)

void source_count_drops(struct source *source) {
    uint64_t fresh = 0;
    EACH_TRACEPOINT(tracepoint, source) {
        const struct tracepoint_record *record = log_at(source->log, tracepoint->record);
        uint64_t dropped = tracepoint->wanted ? PEEK(record->dropped) : 0;
        fresh += dropped - MIN(tracepoint->dropped, dropped);
        tracepoint->dropped = MAX(tracepoint->dropped, dropped);
    }
    if (fresh)
        streams_note_dropped(source->log->pid, fresh);
}

void source_write_totals(struct source *source) {
    source_count_drops(source);
    EACH_TRACEPOINT(tracepoint, source) {
        bool is_span = tracepoint->type->description.kind == KIND_SPAN;
        uint64_t ends = is_span ? tracepoint[1].recorded : 0;
        if (tracepoint->recorded + ends + tracepoint->dropped == tracepoint->written_total)
            continue;
        tracepoint->written_total = tracepoint->recorded + ends + tracepoint->dropped;
        event_begin_task(EVENT_tracepoint_totals, now_ns(), source->log->image, source->log->pid);
        PUT(uint32_t, tracepoint - source->tracepoints);
        put_string(tracepoint->type->description.name);
        PUT(uint64_t, tracepoint->recorded);
        PUT(uint64_t, ends);
        PUT(uint64_t, tracepoint->dropped - tracepoint->dropped_before);
        PUT(uint64_t, tracepoint->cut);
        event_send(STREAM_PROCESSES);
    }
}

void source_end_chunk(struct source *source) {
    source_write_totals(source);
    send_events_loss(source->log->image, source->log->pid, "garbled", source->garbled);
    source->garbled = 0;
    for (size_t i = 0; i < source->tracepoint_capacity; i++) {
        struct source_tracepoint *tracepoint = &source->tracepoints[i];
        tracepoint->recorded = tracepoint->cut = 0;
        tracepoint->written_total = tracepoint->dropped_before = tracepoint->dropped;
    }
}

void source_switch_off(struct source *source) {
    EACH_TRACEPOINT(tracepoint, source) set_switch(source, tracepoint - source->tracepoints, 0);
}

void source_remove(struct source *source) {
    struct log *log = source->log;
    source_write_totals(source);
    send_events_loss(log->image, log->pid, "garbled", source->garbled);
    if ((*source->link = source->next))
        source->next->link = source->link;
    free(source->tracepoints);
    free(source->chunks);
    free(source);
    log->source = NULL;
}

void sources_add_rule(char sign, const char *glob) {
    all_rules();
    append_rule(sign, glob);
    changed = true;
    for (struct source *source = sources; source; source = source->next)
        EACH_TRACEPOINT(tracepoint, source) decide(source, tracepoint - source->tracepoints);
}

bool sources_rules_changed(void) {
    return changed;
}

bool sources_know_of(const char *glob) {
    for (struct source *source = sources; source; source = source->next)
        EACH_TRACEPOINT(tracepoint, source) {
            if (matches(glob, tracepoint->type->description.name))
                return true;
        }
    return false;
}
