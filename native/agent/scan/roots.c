#include "roots.h"

#include "base/arena.h"
#include "base/proc.h"
#include "base/startup.h"
#include "heap/allocator.h"
#include "heap/mappings.h"
#include "heap/sites.h"
#include "memory.h"
#include "musl_heap.h"
#include "process/shared_file.h"

#define WORD sizeof(uintptr_t)
/* glibc gives each further arena heaps that are aligned to their largest size. */
#define GLIBC_HEAP_BYTES (WORD == 8 ? 64u << 20 : 1u << 20)
#define THREAD_DESCRIPTOR_REACH 4096

struct roots {
    struct marker *marker;
    const struct world *world;
    uintptr_t sp;
    const struct mapping *mappings; /* those that end after the address in hand */
    size_t mapping_count;
    struct range executable;
    struct range libc;
    struct range previous_guard;
};

/* A run of addresses that are all treated alike. */
struct stretch {
    struct range range;
    enum root_kind kind;
};

/* Gives the stretch `kind` if it starts inside `special`; either way it stops at the next edge. */
static void overlay(struct stretch *stretch, struct range special, enum root_kind kind) {
    if (range_has(special, stretch->range.begin)) {
        stretch->kind = kind;
        stretch->range.end = MIN(stretch->range.end, special.end);
    } else if (range_has(stretch->range, special.begin) && special.begin < special.end) {
        stretch->range.end = special.begin;
    }
}

static bool is_glibc_heap(const struct proc_mapping *mapping) {
    const uintptr_t *header = (const uintptr_t *)mapping->begin; /* arena, previous, size, mapped */
    return mapping->begin % GLIBC_HEAP_BYTES == 0 && memory_touch(mapping->begin) && header[0] &&
           header[0] % GLIBC_HEAP_BYTES < 128 && header[1] % GLIBC_HEAP_BYTES == 0 &&
           header[2] <= header[3] && header[3] <= GLIBC_HEAP_BYTES && header[3] >= page_size;
}

/* On x86 a descriptor starts with pointers to itself, and static TLS lies below it. */
static uintptr_t descriptor_above_tls(uintptr_t stack_end) {
    const uintptr_t *end = (const uintptr_t *)stack_end;
    for (const uintptr_t *word = end - THREAD_DESCRIPTOR_REACH / WORD; word + 2 < end; word++)
        if (word[0] == (uintptr_t)word && word[2] == (uintptr_t)word)
            return (uintptr_t)word;
    return 0;
}

/* glibc keeps the stacks of finished threads, each with a descriptor at the top that gives the
 * stack's own address and size. */
static bool is_glibc_stack(const struct proc_mapping *mapping, uintptr_t with_guard) {
    const uintptr_t *end = (const uintptr_t *)mapping->end;
    const uintptr_t *word = end - THREAD_DESCRIPTOR_REACH / WORD;
    if (mapping->end - mapping->begin <= 2 * THREAD_DESCRIPTOR_REACH ||
        !memory_touch((uintptr_t)word))
        return false;
    for (; word + 1 < end; word++)
        if ((word[0] == with_guard || word[0] == mapping->begin) &&
            word[0] + word[1] == mapping->end)
            return true;
    return false;
}

static size_t static_tls_size(void) {
    static void *cache;
    void (*get)(size_t *, size_t *) = next_function(&cache, "_dl_get_tls_static_info");
    size_t size = SIZE_MAX / 2, alignment = 0;
    if (get)
        get(&size, &alignment);
    return size + alignment + ARCH_THREAD_DESCRIPTOR;
}

/* The part of an anonymous mapping that is stack no longer in use. A thread that is away on another
 * stack, in a coroutine or a signal handler, keeps all of its own. */
static struct range dead_stack(const struct roots *roots, const struct proc_mapping *mapping) {
    struct range whole = {mapping->begin, mapping->end}, none = {0, 0};
    bool is_main = range_has(whole, startup.stack_top);
    bool guarded = roots->previous_guard.end == mapping->begin;
    bool whole_stack =
        is_main || is_glibc_stack(mapping, guarded ? roots->previous_guard.begin : mapping->begin);
    for (size_t i = 0; i <= roots->world->count; i++) {
        uintptr_t sp = roots->sp, pointer = arch_thread_pointer();
        if (i < roots->world->count) {
            const struct stopped_thread *thread = &roots->world->threads[i];
            sp = thread->lowest_live;
            pointer = thread->thread_pointer;
        }
        if (is_main ? pointer == startup.main_thread : range_has(whole, pointer))
            return range_has(whole, sp) && (whole_stack || (guarded && sp < pointer))
                       ? (struct range){whole.begin, sp}
                       : none;
    }
    if (is_main || !whole_stack)
        return none;
    /* A finished thread's TLS is a root, as in valgrind, unless it holds what is left of an
     * allocator's thread cache: pointers to memory that has since been handed out again. */
    uintptr_t descriptor = allocator.is_well_known ? descriptor_above_tls(whole.end) : 0;
    if (descriptor)
        return (struct range){whole.begin, descriptor};
    return (struct range){whole.begin, whole.end - MIN(static_tls_size(), whole.end - whole.begin)};
}

/* A library that allocates through its own malloc is more than an allocator. */
static enum root_kind allocator_library_kind(void) {
    return sites_pass_through_allocator && !allocator.is_well_known ? ROOT_PROGRAM
                                                                    : ROOT_ALLOCATOR_DATA;
}

/* Later overlays win. */
static void classify(struct roots *roots, struct stretch *stretch) {
    /* Its end may share a mapping with the heap. */
    overlay(stretch, roots->executable, allocator.is_built_in ? ROOT_LIBC : ROOT_PROGRAM);
    overlay(stretch, roots->libc, ROOT_LIBC);
    for (const struct link_map **library = allocator.libraries; *library; library++)
        overlay(stretch, object_range(*library), allocator_library_kind());

    for (; roots->mapping_count && roots->mappings->range.end <= stretch->range.begin;
         roots->mapping_count--)
        roots->mappings++;
    if (roots->mapping_count) {
        uint32_t owner = roots->mappings->owner;
        overlay(stretch, roots->mappings->range,
                owner <= MAPPED_AS_POOL        ? ROOT_PROGRAM
                : owner == MAPPED_BY_ALLOCATOR ? ROOT_ARENA
                                               : allocator_library_kind());
    }

    for (const struct arena_chunk *chunk = arena_chunks; chunk; chunk = chunk->next)
        overlay(stretch, (struct range){(uintptr_t)chunk, (uintptr_t)chunk + chunk->size},
                ROOT_NONE);
    overlay(stretch, object_range(object_agent()), ROOT_NONE);
    overlay(stretch, roots->marker->memory, ROOT_NONE);
    overlay(stretch, roots->world->memory, ROOT_NONE);
}

static bool can_matter(enum root_kind kind) {
    if (kind == ROOT_ARENA || kind == ROOT_ALLOCATOR_DATA)
        return image->by_fork || channel_blind ||
               (kind == ROOT_ALLOCATOR_DATA && sites_pass_through_allocator);
    return kind != ROOT_NONE;
}

/* Reading a device's memory can have effects. */
bool roots_may_be_in(const struct proc_mapping *mapping) {
    const char *name = mapping->name, *device = text_after(name, "/dev/");
    if (!mapping->readable || text_after(name, "/memfd:" SEGMENT_NAME " ") ||
        text_contains(name, SHARED_FILE_PREFIX) || text_after(name, "anon_inode:") ||
        text_after(name, "[v") || text_after(name, "/sys/"))
        return false;
    if (device && !text_after(device, "zero") && !text_after(device, "shm/"))
        return false;
    return mapping->writable || *name != '/';
}

static bool scan_mapping(struct roots *roots, const struct proc_mapping *mapping) {
    struct range arena = {0, 0}, dead = {0, 0};
    /* Another malloc may only be a wrapper around glibc's. */
    bool glibc_may_allocate = allocator.is_glibc || (!LIBC_IS_MUSL && !allocator.is_well_known &&
                                                     allocator_library_kind() != ROOT_PROGRAM);
    if (text_equal(mapping->name, "[heap]")) {
        arena = glibc_may_allocate ? (struct range){mapping->begin, mapping->end} : arena;
    } else if (*mapping->name != '/') {
        if (glibc_may_allocate && is_glibc_heap(mapping))
            arena = (struct range){mapping->begin, mapping->begin + GLIBC_HEAP_BYTES};
        else
            dead = dead_stack(roots, mapping);
    }
    for (uintptr_t at = mapping->begin; at < mapping->end;) {
        struct stretch stretch = {{at, mapping->end}, ROOT_PROGRAM};
        overlay(&stretch, arena, ROOT_ARENA);
        overlay(&stretch, dead, ROOT_NONE);
        classify(roots, &stretch);
        if (can_matter(stretch.kind) &&
            !marker_scan_root(roots->marker, stretch.range, stretch.kind, mapping->shared))
            return false;
        at = stretch.range.end;
    }
    return true;
}

enum cause roots_scan(struct marker *marker, const struct world *world, uintptr_t sp) {
    for (const struct stopped_thread *thread = world->threads;
         thread < world->threads + world->count; thread++)
        for (const uintptr_t *word = (const uintptr_t *)thread; word < &thread->thread_pointer;
             word++)
            marker_scan_word(marker, *word);

    struct roots roots = {marker, world, sp, .executable = object_range(object_first())};
    roots.mappings = mappings_all(&roots.mapping_count);
    if (allocator.libc)
        roots.libc = object_range(allocator.libc);

    if (LIBC_IS_MUSL)
        musl_heap_begin_scan();

    static char buffer[4096];
    struct lines maps;
    if (!lines_open(&maps, PROC_SELF "maps", buffer, sizeof buffer))
        return proc_failure(maps.error);
    struct proc_mapping mapping;
    while (proc_next_mapping(&maps, &mapping) &&
           (!roots_may_be_in(&mapping) || scan_mapping(&roots, &mapping)))
        if (!mapping.readable)
            roots.previous_guard = (struct range){mapping.begin, mapping.end};
    lines_close(&maps);
    return maps.error ? proc_failure(maps.error) : CAUSE_NONE;
}
