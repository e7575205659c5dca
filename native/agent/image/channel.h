/* The agent's side of the shared segment. Nothing here waits for the collector, or leaves a
 * descriptor open. Except for connecting, it is lock-free: safe in a signal handler, after fork and
 * under threads. */
#pragma once

#include "base/text.h"
#include "segment.h"

/* This image's. In a fork child that has none yet, an ancestor's, good only for notices. */
extern HIDDEN struct segment *segment;

/* The collector is in another pid namespace, so our pids mean nothing to it. */
extern bool channel_pids_differ;

/* Makes a segment that starts with this image's record, and hands it over. On failure `segment` is
 * unchanged. */
enum cause channel_connect(const char *name, const char *exe, int parent_pid);

/* Whether the collector that has the segment is still there. */
bool channel_is_heard(void);

/* Frees the segment. Memory of our own takes its place, since a thread may be about to write. */
void channel_let_go(void);

/* Zeroed room for a record, or NULL. `offset` may be NULL. */
void *channel_claim(size_t size, uint32_t *offset);

uint32_t channel_log_end(void);

static inline void channel_commit(struct record *record, enum record_type type) {
    STORE(record->type, type);
}

/* Posts a notice, with `first` and `rest` (either may be NULL) as its text. Returns false if the
 * collector will not see it. A vfork child may call it. */
bool channel_post(enum notice_type type, int pid, int value, uint64_t time_ns, const char *first,
                  char *const *rest);

void channel_count_dropped(void);

/* From now on some blocks are unknown, in this image and its fork children. */
void channel_note_blind(enum cause cause);
extern enum cause channel_blind;

/* Whether that goes for new blocks too, and not only for those from before the recording. */
extern bool channel_misses_blocks;
