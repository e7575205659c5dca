#include "arena.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "sys.h"
#include "text.h"

#define CACHE_LINE 64
#define PACKED_LIMIT (16u << 10)
#define FIRST_CHUNK (2u << 20)
#define LARGEST_CHUNK (32u << 20)
/* Under `ulimit -v` or `-d` the agent takes at most this fraction, and leaves the rest. */
#define LIMIT_SHARE 8
#define HUGE_PAGE (2u << 20)
#define LARGEST_STRETCH (128u << 20)
/* Up to this, the unused rest of a huge page would be a large share. */
#define DENSE_BYTES_IN_SMALL_PAGES (8u << 20)

struct arena_chunk *arena_chunks;
static size_t mapped;

void *arena_map(size_t size) {
    long address = sys_map(NULL, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return sys_failed(address) ? NULL : (void *)address;
}

static uint64_t address_limit(void) {
    uint64_t space = sys_limit(RLIMIT_AS), data = sys_limit(RLIMIT_DATA);
    return MIN(space, data);
}

static bool grow(struct arena_chunk *full, size_t wanted) {
    static bool refused; /* asking again on every allocation would be slow, and no more use */
    size_t total = PEEK(mapped);
    size_t size = MAX(MIN(MAX(total, FIRST_CHUNK), LARGEST_CHUNK), wanted + page_size);
    if (PEEK(refused))
        return false;
    struct arena_chunk *chunk =
        total + size <= address_limit() / LIMIT_SHARE ? arena_map(size) : NULL;
    if (!chunk) {
        POKE(refused, true);
        return false;
    }
    /* A huge page would make a sparse table cost 2 MiB for one entry. */
    SYS(madvise, chunk, size, MADV_NOHUGEPAGE);
    *chunk = (struct arena_chunk){.next = full, .size = size, .low = CACHE_LINE};
    if (SWAP_IF(arena_chunks, full, chunk))
        FETCH_ADD(mapped, size);
    else
        SYS(munmap, chunk, size);
    return true;
}

/* Each end moves its own mark and then reads the other's, so two takers cannot both miss an
 * overlap. */
static void *take_from(struct arena_chunk *chunk, size_t size, bool packed) {
    size_t *mine = packed ? &chunk->low : &chunk->high,
           *other = packed ? &chunk->high : &chunk->low;
    size_t before;
    do {
        before = LOAD(*mine);
        if (before + size + LOAD(*other) > chunk->size)
            return NULL;
    } while (!SWAP_IF(*mine, before, before + size));
    if (before + size + __atomic_load_n(other, __ATOMIC_SEQ_CST) > chunk->size)
        return NULL;
    return (char *)chunk + (packed ? before : chunk->size - before - size);
}

static bool is_packed(size_t size) {
    return size < MAX(PACKED_LIMIT, page_size);
}

void *arena_take(size_t size) {
    bool packed = is_packed(size);
    size = ALIGN_UP(size, packed ? CACHE_LINE : page_size);
    for (;;) {
        struct arena_chunk *chunk = LOAD(arena_chunks);
        void *memory = chunk ? take_from(chunk, size, packed) : NULL;
        if (memory || !grow(chunk, ALIGN_UP(size, page_size)))
            return memory;
    }
}

/* A part of the arena that is in huge pages. */
struct stretch {
    char *begin;
    size_t size, used;
};

/* Under a limit, a refusal of this much would end the recording early. */
static struct stretch *make_stretch(size_t size) {
    struct stretch *stretch = address_limit() == UINT64_MAX ? arena_take(sizeof *stretch) : NULL;
    char *memory = stretch ? arena_take(size + HUGE_PAGE) : NULL;
    if (!memory)
        return NULL;
    *stretch = (struct stretch){(char *)ALIGN_UP((uintptr_t)memory, HUGE_PAGE), size, 0};
    SYS(madvise, stretch->begin, size, MADV_HUGEPAGE);
    return stretch;
}

/* Each stretch is two more mappings, so they grow with the total. */
void *arena_take_dense(size_t size) {
    static struct stretch *latest;
    static size_t total;
    size_t whole = ALIGN_UP(size, page_size), before = FETCH_ADD(total, whole);
    if (sizeof(long) < 8 || before + whole < DENSE_BYTES_IN_SMALL_PAGES)
        return arena_take(size);
    for (;;) {
        struct stretch *stretch = LOAD(latest), *next;
        size_t offset = stretch ? FETCH_ADD(stretch->used, whole) : 0;
        if (stretch && offset + whole <= stretch->size)
            return stretch->begin + offset;
        if (!(next = make_stretch(ALIGN_UP(whole + MIN(before, LARGEST_STRETCH), HUGE_PAGE))))
            return arena_take(size);
        (void)SWAP_IF(latest, stretch, next);
    }
}

void arena_discard(void *table, size_t size) {
    uintptr_t begin = ALIGN_UP((uintptr_t)table, page_size);
    uintptr_t end = ALIGN_DOWN((uintptr_t)table + size, page_size);
    if (begin < end)
        SYS(madvise, begin, end - begin, MADV_DONTNEED);
}

void arena_clear(void *table, size_t size) {
    if (is_packed(size) || SYS(madvise, table, size, MADV_DONTNEED) < 0)
        memset(table, 0, size);
}
