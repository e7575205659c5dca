/* What one image has said of its tracepoints: their types, switches and chunks. */
#pragma once

#include "segments/log.h"
#include "types.h"

struct source {
    struct log *log;
    struct source *next, **link;
    uint32_t switches; /* offsets are in the segment, whose mapping moves */

    struct source_tracepoint {
        struct type *type; /* NULL if it has not been described */
        uint32_t record;   /* 0 for the end of a span */
        bool wanted;
        uint64_t recorded, cut, dropped, written_total;
        uint64_t dropped_before; /* this chunk began */
    } *tracepoints;              /* by number */
    size_t tracepoint_capacity;

    struct source_chunk {
        uint32_t offset;
        uint32_t read;
    } *chunks;
    size_t chunk_count, chunk_capacity;
    uint64_t garbled;
};

extern struct source *sources;

/* Takes in the record at `log->next`, if it is about tracepoints. */
void source_read_record(struct log *log, struct record record);

/* Passes on to the trace how many events have been dropped since the last call. */
void source_count_drops(struct source *source);

void source_write_totals(struct source *source);

/* Writes them, and counts from zero in the next chunk. */
void source_end_chunk(struct source *source);

/* Only for an image that runs on. A fork child may yet copy the switches of one that has ended. */
void source_switch_off(struct source *source);

void source_remove(struct source *source);

/* Adds to the rules, and sets every switch by them. */
void sources_add_rule(char sign, const char *glob);
bool sources_rules_changed(void);

/* Whether any type that has been described has a name that fits. */
bool sources_know_of(const char *glob);
