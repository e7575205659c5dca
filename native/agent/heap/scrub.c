#include "scrub.h"

#include <linux/futex.h>

#include "elf/object.h"
#include "thread.h"

#define WORD sizeof(uintptr_t)
/* Beyond this, a question costs little beside the reading, and pages may have been given back. */
#define SEEN_BYTES (64u << 10)
#define CLEAN_USES 32

uint32_t scrub_seen_pages[SCRUB_SEEN_WORDS] SPARSE;

bool scrub_has_protected_pages;

/* A program may free a block with a guard page still in it, and get it back to use as before. */
EXPORT int mprotect(void *address, size_t size, int protection) {
    if (~protection & (PROT_READ | PROT_WRITE) &&
        footprint_has(arch_data_address((uintptr_t)address)))
        POKE(scrub_has_protected_pages, true);
    return NEXT(mprotect)(address, size, protection);
}

/* The kernel adds nothing to its first word. A waiter on that may wake, as one always may. */
static bool is_writable(uintptr_t page) {
    static uint32_t unwatched;
    return SYS(futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
               FUTEX_OP(FUTEX_OP_ADD, 0, 0, 0)) >= 0;
}

static NOINLINE bool scrub_part(uintptr_t begin, uintptr_t end) {
    begin = ALIGN_UP(begin, WORD);
    if (begin + 2 * WORD <= end)
        return scrub_words(begin, end - begin);
    if (begin + WORD <= end)
        scrub_word((uintptr_t *)begin);
    return false;
}

/* glibc has written on both sides of each block, and so to all of one that is on two pages. */
static bool is_all_seen(struct range range) {
    if (allocator.is_glibc && range.end - ALIGN_DOWN(range.begin, page_size) <= 2 * page_size)
        return true;
    for (uintptr_t at = range.begin; at < range.end; at += 1u << SCRUB_PAGE_BITS)
        if (!scrub_has_seen(at))
            return false;
    return scrub_has_seen(range.end - 1);
}

static void note_seen(uintptr_t begin, uintptr_t end) {
    for (begin = ALIGN_DOWN(begin, 1u << SCRUB_PAGE_BITS); begin < end;
         begin += 1u << SCRUB_PAGE_BITS)
        if (!scrub_has_seen(begin))
            POKE(*scrub_seen_word(begin), PEEK(*scrub_seen_word(begin)) | scrub_seen_bit(begin));
}

/* If the kernel will not say which pages are in memory, all are read. */
static bool scrub_resident(struct scrubber *scrubber, struct range range) {
    bool is_short = range.end - range.begin <= SEEN_BYTES, found = false;
    bool must_ask = PEEK(scrub_has_protected_pages);
    if (is_short && !must_ask && is_all_seen(range))
        return scrub_part(range.begin, range.end);
    uint8_t *resident = scrubber->resident;
    for (uintptr_t page = ALIGN_DOWN(range.begin, page_size); page < range.end;) {
        size_t count = MIN((range.end - page - 1) / page_size + 1, sizeof scrubber->resident);
        bool is_known = SYS(mincore, page, count * page_size, resident) == 0;
        for (size_t i = 0; i < count; i++, page += page_size) {
            if ((is_known && !(resident[i] & 1)) || (must_ask && !is_writable(page)))
                continue;
            found |= scrub_part(MAX(page, range.begin), MIN(page + page_size, range.end));
            if (is_short)
                note_seen(page, page + page_size);
        }
    }
    return found;
}

/* A small block's pages are asked about only once, or a loop that never writes to its blocks would
 * make a system call for each. Its first word may be a link to a neighbour that is yet unused. */
void scrub_range(struct range range) {
    size_t size = range.end - range.begin;
    if (size <= SCRUB_SMALL_BYTES && (size < WORD || is_all_seen(range))) {
        scrub_part(range.begin, range.end);
        return;
    }
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    if (size <= SCRUB_SMALL_BYTES)
        footprint_add((struct range){arch_data_address(range.begin),
                                     arch_data_address(range.end) + 2 * SCRUB_SMALL_BYTES});
    scrub_resident(&thread->scrubber, range);
    if (size <= SCRUB_SMALL_BYTES)
        note_seen(range.begin, range.end);
    thread_leave(thread);
}

/* A newcomer may leave anything in the memory, so the buffers that share it start again.
 * jemalloc begins a large block anywhere in its first page. */
static struct buffer *buffer_for(struct scrubber *scrubber, struct range range, uint32_t site) {
    struct buffer *first = scrubber->buffers, *end = first + COUNT_OF(scrubber->buffers), *buffer;
    for (buffer = first; buffer < end; buffer++)
        if ((buffer->range.begin ^ range.begin) < page_size && buffer->site == site) {
            buffer->range.end = MAX(buffer->range.end, range.end);
            return buffer;
        }
    for (buffer = first; buffer < end; buffer++)
        if (buffer->range.begin < range.end && range.begin < buffer->range.end)
            buffer->clean_uses = 0;
    buffer = first + scrubber->turn++ % COUNT_OF(scrubber->buffers);
    *buffer = (struct buffer){range, site, 0};
    return buffer;
}

/* A loop that takes a large buffer, uses a little and frees it must not pay for its whole size each
 * time. So where one site keeps getting the same memory, and no pointer turns up beyond its first
 * bytes, the rest is spared, except at each doubling of that count. The scan is told, and takes
 * what is found only through the rest for `possible`. */
static void scrub_buffer(struct scrubber *scrubber, struct buffer *buffer,
                         const struct block *block) {
    uintptr_t start = block->start, end = start + block->size, head = start + SCRUB_HEAD_BYTES;
    uintptr_t links = start + SCRUB_HEAD_BYTES / 2;
    uint32_t uses = buffer->clean_uses++;
    bool found = false;
    if (uses) { /* the first time, these pages may be fresh too */
        scrub_part(start, links);
        found = scrub_part(links, head);
        start = head;
    }
    if (!found && uses > CLEAN_USES && uses & (uses - 1))
        blocks_doubt(block);
    else if (scrub_resident(scrubber, (struct range){start, end}) || found)
        buffer->clean_uses = 1;
}

void scrub_large(uintptr_t start, size_t size, bool raw) {
    struct block block;
    if (allocator_is_only_glibc() && glibc_is_mapped(start))
        return;
    /* One that is not in the table is the allocator's own. */
    struct thread *thread =
        blocks_starting_at(arch_data_address(start), &block) ? thread_enter() : NULL;
    if (!thread)
        return;
    struct buffer *buffer = buffer_for(&thread->scrubber, (struct range){start, start + size},
                                       *block.tag >> SITE_SHIFT);
    block.start = start; /* with its tag */
    if (raw)
        scrub_buffer(&thread->scrubber, buffer, &block);
    thread_leave(thread);
}
