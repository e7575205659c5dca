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

#include "base/sys.h"
#include "batch.h"
#include "lists.h"
#include "marks.h"
#include "world/memory.h"

/* Which words of a root count. Those inside this image's own blocks never do. */
enum root_kind {
    ROOT_NONE,
    ROOT_PROGRAM,
    ROOT_LIBC,           /* all but malloc's pointers to its free chunks */
    ROOT_ARENA,          /* those in inherited blocks */
    ROOT_ALLOCATOR_DATA, /* those too, and pointers to what the allocator's library allocated */
};

/* A run of addresses that are all treated alike. */
struct root {
    struct range range;
    enum root_kind kind;
    enum root_access { ROOT_IS_USUAL, ROOT_IS_UNLIKELY, ROOT_IS_PROTECTED } access;
    bool is_shared;
};

struct marker {
    struct range memory; /* holds the arrays below */
    struct range bounds; /* of this image's blocks */
    size_t block_count;
    uint64_t byte_count;
    uint64_t pointer_count; /* that have been found in blocks */
    size_t unreached;       /* not yet known to be reachable; from the second look on, still lost */
    uint64_t deadline;
    uint32_t pieces;
    bool out_of_time;
    const struct interpreter *interpreter; /* if some blocks are Python's objects */

    enum verdict marking; /* what the blocks that are being scanned are */
    enum root_kind root;
    struct block leader; /* the lost block being scanned */

    struct batch batch;
    struct lists lists;
    struct range *work; /* blocks marked but not yet scanned */
    size_t work_count;
    uintptr_t *addresses;
    size_t address_count;
    bool lists_rescued; /* `addresses` gets each block that turns out not to be lost */
    uintptr_t *ignored;
    size_t ignored_count, ignored_capacity;
    uintptr_t *huge; /* starts of the largest blocks, inherited too, in order */
    size_t huge_count;
    uint32_t *tally_of_site; /* index + 1 */
    struct site_verdicts *tallies;
    size_t tally_count;
};

bool marker_init(struct marker *marker);
void marker_deinit(struct marker *marker);

/* Finds the block of this image's that holds `address`. */
bool marker_find(const struct marker *marker, uintptr_t address, struct block *block);

void marker_scan_word(struct marker *marker, uintptr_t value);
void marker_scan_words(struct marker *marker, struct range readable);
void marker_scan_block(struct marker *marker, const struct block *block);

/* The block that starts there, if any, is reachable, but what it points to need not be. */
void marker_keep(struct marker *marker, uintptr_t start);

/* Gives a lost block this verdict. The lost blocks that it leads to become possible. */
void marker_rescue(struct marker *marker, const struct block *block, enum verdict verdict);

/* Whether reading more could change anything, and there is time. Call now and then. */
ALWAYS_INLINE bool marker_goes_on(struct marker *marker) {
    enum { PIECES_BETWEEN_CLOCKS = 4096 };
    if (unlikely(++marker->pieces % PIECES_BETWEEN_CLOCKS == 0))
        marker->out_of_time = sys_now_ns() > marker->deadline;
    return marker->unreached && !marker->out_of_time;
}

/* Both return false once more roots could change nothing. The second only hands `read` the pieces
 * that may matter, and that may then ask whether a word in them counts. */
bool marker_scan_root(struct marker *marker, const struct root *root);
bool marker_read_root(struct marker *marker, const struct root *root, piece_visitor *read,
                      void *context);
bool marker_root_word_counts(const struct marker *marker, uintptr_t place, uintptr_t pointer,
                             const struct block *target);
