/* Marking blocks, in valgrind's terms:
 *
 *   reachable  a chain of pointers to starts of blocks leads to it from a root
 *   possible   some chain leads to it, but each has a pointer into the middle of a block
 *   indirect   only lost blocks lead to it
 *   lost       nothing does; of a cycle, the block with the lowest address
 *
 * Marks live in the block table and are cleared by tally_marks. Call with the other threads
 * stopped, and scan only inside memory_guarded. */
#pragma once

#include "batch.h"
#include "lists.h"
#include "marks.h"

/* Which words of a root count. Those inside this image's own blocks never do. */
enum root_kind {
    ROOT_NONE,
    ROOT_PROGRAM,
    ROOT_LIBC,           /* all but malloc's pointers to its free chunks */
    ROOT_ARENA,          /* those in inherited blocks */
    ROOT_ALLOCATOR_DATA, /* those too, and pointers to what the allocator's library allocated */
};

struct marker {
    struct range memory; /* holds the arrays below */
    struct range bounds; /* of this image's blocks */
    size_t block_count;
    size_t unreached; /* not yet known to be reachable */
    uint64_t deadline;
    uint32_t pieces;
    bool out_of_time;

    enum verdict marking; /* what the blocks that are being scanned are */
    enum root_kind root;
    struct block leader; /* the lost block being scanned */

    struct batch batch;
    struct lists lists;
    struct range *work; /* blocks marked but not yet scanned */
    size_t work_count;
    uintptr_t *addresses;
    size_t address_count;
    uintptr_t *huge; /* starts of the largest blocks, inherited too, in order */
    size_t huge_count;
    uint32_t *tally_of_site; /* index + 1 */
    struct site_verdicts *tallies;
    size_t tally_count;
};

bool marker_init(struct marker *marker);
void marker_deinit(struct marker *marker);

void marker_scan_word(struct marker *marker, uintptr_t value);
void marker_scan_block(struct marker *marker, const struct block *block);

/* Returns false once more roots could change nothing. */
bool marker_scan_root(struct marker *marker, struct range range, enum root_kind kind, bool shared);
