#include "zones.h"

#include "heap/scrub.h"
#include "image/image.h"
#include "marks.h"
#include "strays.h"

/* It is no character of ASCII or UTF-8, no small number, and makes no pointer. */
#define PATTERN 0xfbu
#define WIDE_PATTERN (PATTERN * 0x0101010101010101u)
/* A fork child checks this many slots that it has only inherited. */
#define MOST_INHERITED 100000

typedef uint64_t loose_word __attribute__((aligned(1)));

struct zones {
    struct range front, rear;
};

ALWAYS_INLINE struct zones zones_of(const struct chunk *chunk, const struct slot *slot) {
    struct range data = slots_data(chunk, slot);
    uintptr_t start = slot->start, end = start + slot->size;
    return (struct zones){{start - MIN(start - data.begin, LONGEST_ZONE), start},
                          {end, end + MIN(data.end - end, LONGEST_ZONE)}};
}

ALWAYS_INLINE void fill(struct range zone) {
    if (unlikely(zone.end - zone.begin < sizeof(loose_word))) {
        for (uintptr_t at = zone.begin; at < zone.end; at++)
            *(uint8_t *)at = PATTERN;
        return;
    }
    uintptr_t last = zone.end - sizeof(loose_word);
    for (uintptr_t at = zone.begin; at < last; at += sizeof(loose_word))
        *(loose_word *)at = WIDE_PATTERN;
    *(loose_word *)last = WIDE_PATTERN;
}

/* The first byte that has changed, or 0. */
ALWAYS_INLINE uintptr_t damage_in(struct range zone) {
    uintptr_t at = zone.begin, last = zone.end - sizeof(loose_word);
    if (likely(zone.end - at >= sizeof(loose_word))) {
        while (at < last && *(const loose_word *)at == WIDE_PATTERN)
            at += sizeof(loose_word);
        if (likely(at >= last && *(const loose_word *)last == WIDE_PATTERN))
            return 0;
    }
    while (at < zone.end && *(const uint8_t *)at == PATTERN)
        at++;
    return at < zone.end ? at : 0;
}

void zones_fill(const struct chunk *chunk, const struct slot *slot) {
    struct zones zones = zones_of(chunk, slot);
    fill(zones.front);
    fill(zones.rear);
}

#ifdef ARCH_HAS_WATCHPOINTS
bool zones_have(const struct chunk *chunk, const struct slot *slot, struct range part) {
    struct zones zones = zones_of(chunk, slot);
    struct range zone = part.begin < slot->start ? zones.front : zones.rear;
    return part.begin >= zone.begin && part.end <= zone.end;
}

uintptr_t zones_damage_in(struct range part) {
    return damage_in(part);
}
#endif

/* The program may have protected the pages of a block, and with them a zone. */
ALWAYS_INLINE bool is_readable(struct range range) {
    if (likely(!PEEK(scrub_has_protected_pages)) || range.begin == range.end)
        return true;
    uintptr_t page = ALIGN_DOWN(range.begin, page_size);
    while (page < range.end && sys_readable(page))
        page += page_size;
    return page >= range.end;
}

static bool is_damaged(uintptr_t address) {
    return is_readable((struct range){address, address + 1}) &&
           *(const uint8_t *)address != PATTERN;
}

/* A long overflow goes on into the next slots, and is only the first block's. The same the other
 * way. */
static bool has_spilt(const struct chunk *chunk, const struct slot *other, enum error_kind kind) {
    if (slots_are_paged(chunk) || !other->site)
        return false;
    uintptr_t edge = kind == ERROR_OVERFLOW ? other->start + other->size : other->start - 1;
    return marks_have(other->site, marks_told(kind) | SITE_SPILT) ||
           (LOAD(other->state) == SLOT_LIVE && is_damaged(edge));
}

static COLD void report_live(const struct chunk *chunk, const struct slot *slot, uintptr_t before,
                             uintptr_t after, enum error_moment noticed,
                             const struct registers *from) {
    struct zones zones = zones_of(chunk, slot);
    if (before == zones.front.begin && has_spilt(chunk, slot - 1, ERROR_OVERFLOW))
        return;
    if (after > zones.rear.begin && is_damaged(zones.rear.end - 1) &&
        has_spilt(chunk, slot + 1, ERROR_UNDERFLOW))
        after = 0;
    if (before)
        strays_report_damage(slot, SLOT_LIVE, before, noticed, from);
    if (after)
        strays_report_damage(slot, SLOT_LIVE, after, noticed, from);
    marks_add(slot->site, SITE_SPILT);
}

/* The program may give madvise a block that begins a page. That acts on the whole of its last page,
 * which is then zeros, or in a fork child may be missing. */
static COLD bool is_given_back(const struct slot *slot, struct range rear) {
    if (!image_owns(slot->site) && rear.begin < rear.end &&
        !sys_readable(ALIGN_DOWN(rear.begin, 8)))
        return true;
    while (rear.begin < rear.end && !*(const uint8_t *)rear.begin)
        rear.begin++;
    return rear.begin == rear.end || rear.begin % page_size == 0;
}

void zones_check_live(const struct chunk *chunk, const struct slot *slot, enum error_moment noticed,
                      const struct registers *from) {
    struct zones zones = zones_of(chunk, slot);
    uintptr_t before = is_readable(zones.front) ? damage_in(zones.front) : 0;
    bool has_rear = is_readable(zones.rear) &&
                    !(unlikely(slot->size >= page_size) && slot->start % page_size == 0 &&
                      zones.rear.begin % page_size && is_given_back(slot, zones.rear));
    uintptr_t after = has_rear ? damage_in(zones.rear) : 0;
    if (unlikely(before | after))
        report_live(chunk, slot, before, after, noticed, from);
}

/* The second sum weighs each word by its distance from the end. So if one word changes, the two
 * differences say which. */
struct sums {
    uint64_t plain, weighted;
};

ALWAYS_INLINE size_t words_in(const struct slot *slot) {
    return ALIGN_UP(slot->size, 8) / sizeof(uint32_t);
}

static struct sums sums_of(const struct slot *slot) {
    struct sums sums = {0, 0};
    const uint32_t *word = (const uint32_t *)slot->start, *end = word + words_in(slot);
    for (; word < end; word += 2) {
        sums.weighted += sums.plain += word[0];
        sums.weighted += sums.plain += word[1];
    }
    return sums;
}

ALWAYS_INLINE struct sums *seal_of(const struct slot *slot) {
    return (struct sums *)slot->start - 1;
}

ALWAYS_INLINE struct range sealed_range(const struct slot *slot) {
    return (struct range){slot->start - sizeof(struct sums), slot->start + slot->size};
}

void zones_seal(const struct slot *slot) {
    if (is_readable(sealed_range(slot)))
        *seal_of(slot) = sums_of(slot);
}

/* Where more than one word has changed, the block's start stands in. */
static uintptr_t changed_word(const struct slot *slot, struct sums was, struct sums is) {
    uint64_t change = is.plain - was.plain, weighted = 0;
    for (size_t distance = 1; change && distance <= words_in(slot); distance++)
        if ((weighted += change) == is.weighted - was.weighted)
            return slot->start + (words_in(slot) - distance) * sizeof(uint32_t);
    return slot->start;
}

void zones_check_freed(const struct chunk *chunk, const struct slot *slot,
                       enum error_moment noticed, const struct registers *from) {
    if (slots_are_paged(chunk) || !is_readable(sealed_range(slot)))
        return;
    struct sums was = *seal_of(slot), is = sums_of(slot);
    if (likely(was.plain == is.plain && was.weighted == is.weighted) ||
        has_spilt(chunk, slot - 1, ERROR_OVERFLOW))
        return;
    strays_report_damage(slot, PEEK(slot->state), changed_word(slot, was, is), noticed, from);
}

void zones_check_all(const struct registers *from) {
    size_t inherited = 0;
    for (const struct chunk *chunk = NULL; (chunk = slots_next_chunk(chunk));) {
        uint32_t count = MIN(chunk->used, chunk->count);
        if (chunk->ticket != image->ticket && (inherited += count) > MOST_INHERITED)
            continue;
        const struct slot *slot = chunk->slots + (chunk->class != LONE_CLASS);
        for (; count--; slot++)
            if (slot->state == SLOT_LIVE)
                zones_check_live(chunk, slot, NOTICED_AT_SCAN, from);
            else if ((slot->state & (SLOT_FREED | SLOT_RELEASED)) == SLOT_FREED)
                zones_check_freed(chunk, slot, NOTICED_AT_SCAN, from);
    }
}
