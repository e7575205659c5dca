/* Stale pointers in a block that is handed out again would hide leaks, so they are spoilt.
 *
 * Everything else stays as the allocator left it: text, numbers, fill patterns, and pointers to
 * anything but the heap. A spoilt pointer is never null, and keeps most of its bits. The change is
 * within the bits of an address, so any pointer that the program stores there replaces all of it.
 * Pages that hold nothing yet are not touched.
 *
 * Safe in a signal handler, after fork and under threads, for a block that the caller owns. */
#pragma once

#include "allocator.h"
#include "footprint.h"

/* A block of up to this size is scrubbed without asking which of its pages are in memory. */
#define SCRUB_SMALL_BYTES 4096
/* What is scrubbed of a block that is otherwise spared; see scrub_large. */
#define SCRUB_HEAD_BYTES 512
#define SCRUB_PAGE_BITS 12
#define SCRUB_SEEN_WORDS (1u << 15)

/* What each thread keeps for large blocks. */
struct scrubber {
    struct buffer {
        struct range range;
        uint32_t site;
        uint32_t clean_uses;
    } buffers[8];
    uint32_t turn;
    uint8_t resident[1024];
};

/* A bit for each page that may be read without asking. A wrong one costs only a fault. */
extern HIDDEN uint32_t scrub_seen_pages[SCRUB_SEEN_WORDS];

/* Whether the program has taken access away from any page of the heap. */
extern HIDDEN bool scrub_has_protected_pages;

/* For a block that is in the table already. Unless it is `raw`, it is only taken note of. */
void scrub_large(uintptr_t block, size_t size, bool raw);

/* For any part of a block. */
void scrub_range(struct range range);

/* With 64 bits it leads to no mapping. With 32, it leads to the gap under the main stack, or into
 * the kernel's quarter. */
ALWAYS_INLINE uintptr_t scrub_spoilt(uintptr_t pointer) {
    return sizeof pointer == 8 ? pointer ^ 1ull << 47 : (pointer & 0x03ffffff) | 0xf8000000;
}

ALWAYS_INLINE bool scrub_four(uintptr_t *first, uintptr_t *second, bool singly) {
    bool found = false;
    for (unsigned words = footprint_bits(footprint_may_have(first, second, singly)); words;
         words &= words - 1) {
        size_t index = (unsigned)__builtin_ctz(words);
        uintptr_t *word = (index < 2 ? first : second - 2) + index;
        if (likely(footprint_has(arch_data_address(*word)))) {
            *word = scrub_spoilt(*word);
            found = true;
        }
    }
    return found;
}

/* `begin` is aligned, and there are two words or more. Returns whether any was a pointer. */
ALWAYS_INLINE bool scrub_words(uintptr_t begin, size_t size) {
    uintptr_t *at = (uintptr_t *)begin, *last = at + size / sizeof *at - 2;
    /* The allocator has just written its links at the start. */
    bool found = scrub_four(at, MIN(at + 2, last), true);
    if (at + 2 >= last)
        return found;
    for (at += 4, last -= 2; at < last; at += 4)
        found |= scrub_four(at, at + 2, false);
    return scrub_four(last, last + 2, false) | found;
}

ALWAYS_INLINE void scrub_word(uintptr_t *word) {
    if (footprint_has(arch_data_address(*word)))
        *word = scrub_spoilt(*word);
}

ALWAYS_INLINE uint32_t *scrub_seen_word(uintptr_t address) {
    return &scrub_seen_pages[(address >> SCRUB_PAGE_BITS) / 32 % SCRUB_SEEN_WORDS];
}

ALWAYS_INLINE uint32_t scrub_seen_bit(uintptr_t address) {
    return 1u << (address >> SCRUB_PAGE_BITS) % 32;
}

ALWAYS_INLINE bool scrub_has_seen(uintptr_t address) {
    return PEEK(*scrub_seen_word(address)) & scrub_seen_bit(address);
}

/* Whether a block of glibc's is a short one with nothing to scrub, which takes few registers to
 * tell. */
ALWAYS_INLINE bool scrub_is_needless(uintptr_t block, size_t size) {
    enum { WORD = sizeof(uintptr_t) };
    if (size - 2 * WORD > 14 * WORD || !allocator.is_glibc)
        return false;
    const uintptr_t *at = (const uintptr_t *)block, *end = at + size / WORD;
    if (size < 5 * WORD)
        return !footprint_bits(footprint_may_have(at, end - 2, true));
    footprint_lanes inside =
        footprint_may_have(at, at + 2, true) | footprint_may_have(end - 4, end - 2, false);
    if (size >= 9 * WORD)
        inside |= footprint_may_have(at + 4, at + 6, false);
    if (size >= 13 * WORD)
        inside |= footprint_may_have(at + 8, at + 10, false);
    return !footprint_bits(inside);
}

/* Does the common case, and declines the rest. glibc has written on both sides of each block. */
ALWAYS_INLINE bool scrub_small(uintptr_t block, size_t size) {
    enum { WORD = sizeof(uintptr_t) };
    if (unlikely(!allocator.is_glibc) &&
        (block % WORD || !scrub_has_seen(block) || !scrub_has_seen(block + size - 1)))
        return false;
    if (likely(size - 2 * WORD <= SCRUB_SMALL_BYTES - 2 * WORD))
        scrub_words(block, size);
    else if (size > SCRUB_SMALL_BYTES)
        return false;
    else if (size >= WORD)
        scrub_word((uintptr_t *)block);
    return true;
}
