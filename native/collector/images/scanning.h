/* Leak scans of images that are running. Each ends with a heap_scan event. */
#pragma once

#include "segments/log.h"

struct scanning {
    enum { SCAN_IDLE, SCAN_WANTED, SCAN_RUNNING, SCAN_REAPING } state;
    uint32_t serial, tries;
    bool has_copy, has_ended;
    bool saves_all; /* see agent/scan/live.h */
    uint64_t at, pause_ns;
    uint64_t since, next_knock; /* when this state began, and when to ask the agent again */
};

/* Of the scans that were asked for together, or while those were under way. */
extern struct scan_summary {
    uint32_t under_way, scanned, failed;
    uint64_t longest_pause_ns, longest_scan_ns;
} scan_summary;

/* `token` is that of this recording's agents. */
void scanning_init(uint64_t token);

void scanning_begin_summary(void);
void scanning_request(struct scanning *scanning);
void scanning_poll(struct scanning *scanning, struct log *log);

/* The image has ended, or its recording has. */
void scanning_cancel(struct scanning *scanning, struct log *log, bool runs_on);
