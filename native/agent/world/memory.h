/* Reading the program's memory without faulting, and without paging in what it never used.
 * One scan at a time, with the other threads stopped. */
#pragma once

#include "arch/stubs.h"
#include "elf/object.h"
#include "segment.h"

/* Runs `work` with faults caught. The functions below work only inside it. */
enum cause memory_guarded(void (*work)(void *), void *context, bool swapped);

/* Set once the program has asked for a userfaultfd. To read an absent page would then be to wait,
 * perhaps for a thread that the scan has stopped. */
extern bool memory_may_stall;

bool memory_is_present(uintptr_t address);

static inline bool memory_touch(uintptr_t address) {
    return (likely(!memory_may_stall) || memory_is_present(address)) && arch_touch(address);
}

enum page_filter {
    PAGES_IN_USE,
    /* Of private memory: pages that this image may have written. Only those can point to its
     * blocks, which keeps a scan short in the fork child of a large process. */
    PAGES_WRITTEN,
    PAGES_SURELY_WRITTEN, /* the same, but none where there is no telling */
    PAGES_SHARED,         /* those in use too, but a copy of the process has not mapped them yet */
};

/* Calls `visit` for each readable piece of `range` that passes the filter, none larger than a page,
 * until it returns false. `visit` may itself call this. */
typedef bool piece_visitor(struct range piece, void *context);
bool memory_each_piece(struct range range, enum page_filter filter, piece_visitor *visit,
                       void *context);

/* Visits copies of the written pages in memory that the program has made unreadable. */
bool memory_each_protected(struct range range, piece_visitor *visit, void *context);

/* What to report when a file in /proc could not be read. */
static inline enum cause proc_failure(int error) {
    return error == -EMFILE || error == -ENFILE ? CAUSE_DESCRIPTOR_LIMIT : CAUSE_NO_PROC;
}
