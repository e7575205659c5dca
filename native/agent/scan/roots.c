#include "roots.h"

#include "base/arena.h"
#include "base/proc.h"
#include "base/startup.h"
#include "heap/allocator.h"
#include "heap/mappings.h"
#include "heap/memcheck/zones.h"
#include "heap/sites.h"
#include "image/shared_file.h"
#include "kernel_held.h"
#include "musl_heap.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
/* glibc gives each further arena heaps that are aligned to their largest size. */
#define GLIBC_HEAP_BYTES (WORD == 8 ? 64u << 20 : 1u << 20)
/* Larger ones are reservations of address space, which old kernels are slow to pass over. */
#define LARGEST_PROTECTED (32u << 20)
#define LARGE_ROOT (4u << 20)

struct walk {
    const struct roots *roots;
    root_visitor *visit;
    void *context;
    const struct mapping *mappings; /* those that end after the address in hand */
    size_t mapping_count;
    struct range executable;
    struct range libc;
};

/* Gives the root `kind` if it starts inside `special`; either way it stops at the next edge. */
static void overlay(struct root *root, struct range special, enum root_kind kind) {
    if (range_has(special, root->range.begin)) {
        root->kind = kind;
        root->range.end = MIN(root->range.end, special.end);
    } else if (range_has(root->range, special.begin) && special.begin < special.end) {
        root->range.end = special.begin;
    }
}

static bool is_glibc_heap(const struct proc_mapping *mapping) {
    const uintptr_t *header = (const uintptr_t *)mapping->begin; /* arena, previous, size, mapped */
    return mapping->begin % GLIBC_HEAP_BYTES == 0 && memory_touch(mapping->begin) && header[0] &&
           header[0] % GLIBC_HEAP_BYTES < 128 && header[1] % GLIBC_HEAP_BYTES == 0 &&
           header[2] <= header[3] && header[3] <= GLIBC_HEAP_BYTES && header[3] >= page_size;
}

/* A library that allocates through its own malloc is more than an allocator. */
static enum root_kind allocator_library_kind(void) {
    return sites_pass_through_allocator && !allocator.is_well_known ? ROOT_PROGRAM
                                                                    : ROOT_ALLOCATOR_DATA;
}

/* musl's loader gives its allocator the rest of each page in which a library's data begins or ends.
 * So the agent's pages may hold the program's blocks, or the main thread's TLS. */
static void leave_out_agent(struct root *root) {
    const struct link_map *agent = object_agent();
    enum root_kind kind = root->kind;
    overlay(root, object_range(agent), ROOT_NONE);
    if (!LIBC_IS_MUSL)
        return;
    struct object_headers headers = object_headers(agent);
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        uintptr_t begin = agent->l_addr + header->p_vaddr, end = begin + header->p_memsz;
        if (header->p_type == PT_LOAD && header->p_flags & PF_W) {
            overlay(root, (struct range){ALIGN_DOWN(begin, page_size), begin}, kind);
            overlay(root, (struct range){end, ALIGN_UP(end, page_size)}, kind);
        }
    }
}

/* Later overlays win. */
static void classify(struct walk *walk, struct root *root) {
    const struct stacks *stacks = walk->roots->stacks;
    /* Its end may share a mapping with the heap. */
    overlay(root, walk->executable, allocator.is_built_in ? ROOT_LIBC : ROOT_PROGRAM);
    overlay(root, walk->libc, ROOT_LIBC);
    for (const struct link_map **library = allocator.libraries; *library; library++)
        overlay(root, object_range(*library), allocator_library_kind());
    overlay(root, slots_memory_in(root->range), ROOT_ARENA);

    for (; walk->mapping_count && walk->mappings->range.end <= root->range.begin;
         walk->mapping_count--)
        walk->mappings++;
    if (walk->mapping_count) {
        uint32_t owner = walk->mappings->owner;
        overlay(root, walk->mappings->range,
                owner <= MAPPED_AS_POOL        ? ROOT_PROGRAM
                : owner == MAPPED_BY_ALLOCATOR ? ROOT_ARENA
                                               : allocator_library_kind());
    }

    for (const struct arena_chunk *chunk = arena_chunks; chunk; chunk = chunk->next)
        overlay(root, (struct range){(uintptr_t)chunk, (uintptr_t)chunk + chunk->size}, ROOT_NONE);
    leave_out_agent(root);
    overlay(root, walk->roots->marker->memory, ROOT_NONE);
    overlay(root, stacks->world->memory, ROOT_NONE);
    overlay(root, stacks->memory, ROOT_NONE);
    overlay(root, stacks_dead_from(stacks, root->range.begin), ROOT_NONE);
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

/* A program may protect its data once it has filled it in. An io_uring's entries keep the pointers
 * that requests were given, until they are used again. */
static bool is_unlikely_root(const struct proc_mapping *mapping) {
    if (mapping->shared)
        return mapping->readable && text_equal(mapping->name, "anon_inode:[io_uring]");
    if (mapping->readable)
        return !mapping->executable && *mapping->name == '/' &&
               !text_after(mapping->name, "/dev/") && !text_after(mapping->name, "/sys/");
    return !text_after(mapping->name, "/dev/") && !text_after(mapping->name, "[v") &&
           mapping->end - mapping->begin <= LARGEST_PROTECTED;
}

static bool walk_mapping(struct walk *walk, const struct proc_mapping *mapping,
                         enum root_access access) {
    struct range whole = {mapping->begin, mapping->end}, arena = {0, 0}, dead = {0, 0};
    /* Another malloc may only be a wrapper around glibc's. */
    bool glibc_may_allocate = allocator.is_glibc || (!LIBC_IS_MUSL && !allocator.is_well_known &&
                                                     allocator_library_kind() != ROOT_PROGRAM);
    glibc_may_allocate &= access == ROOT_IS_USUAL;
    if (text_equal(mapping->name, "[heap]"))
        arena = glibc_may_allocate ? whole : arena;
    else if (*mapping->name != '/' && glibc_may_allocate && is_glibc_heap(mapping))
        arena = (struct range){mapping->begin, mapping->begin + GLIBC_HEAP_BYTES};
    else if (range_has(whole, startup.stack_top))
        dead = stacks_dead_in_main(walk->roots->stacks, whole);
    for (uintptr_t at = mapping->begin; at < mapping->end;) {
        struct root root = {{at, mapping->end}, ROOT_PROGRAM, access, mapping->shared};
        overlay(&root, arena, ROOT_ARENA);
        classify(walk, &root);
        overlay(&root, dead, ROOT_NONE);
        if (access == ROOT_IS_PROTECTED) { /* as is a block that --memcheck has in quarantine */
            bool is_live = false;
            struct range slot = slots_around(at, &is_live);
            overlay(&root, slot, is_live ? root.kind : ROOT_NONE);
        }
        if (can_matter(root.kind) && !walk->visit(&root, walk->context))
            return false;
        at = root.range.end;
    }
    return true;
}

enum cause roots_each(const struct roots *roots, bool unlikely_too, root_visitor *visit,
                      void *context) {
    struct walk walk = {roots, visit, context, .executable = object_range(object_first())};
    walk.mappings = mappings_all(&walk.mapping_count);
    if (allocator.libc)
        walk.libc = object_range(allocator.libc);

    static char buffer[4096] SPARSE;
    struct lines maps;
    if (!lines_open(&maps, PROC_SELF "maps", buffer, sizeof buffer))
        return proc_failure(maps.error);
    struct proc_mapping mapping;
    for (bool goes_on = true; goes_on && proc_next_mapping(&maps, &mapping);) {
        if (roots_may_be_in(&mapping))
            goes_on = walk_mapping(&walk, &mapping, ROOT_IS_USUAL);
        else if (unlikely_too && is_unlikely_root(&mapping))
            goes_on = walk_mapping(&walk, &mapping,
                                   mapping.readable ? ROOT_IS_UNLIKELY : ROOT_IS_PROTECTED);
    }
    lines_close(&maps);
    return maps.error ? proc_failure(maps.error) : CAUSE_NONE;
}

static void each_in_registers(const struct roots *roots, void (*visit)(struct range, void *),
                              void *context) {
    const struct stacks *stacks = roots->stacks;
    for (unsigned i = 0; stacks->own && i < REGISTER_COUNT; i++) {
        uintptr_t place = (uintptr_t)&stacks->own->value[i];
        if (REGISTERS_PRESERVED >> i & 1 || i == REGISTER_SP) /* a stack may be a block */
            visit((struct range){place, place + WORD}, context);
    }
    for (size_t i = 0; i < stacks->world->count; i++) {
        const struct stopped_thread *thread = &stacks->world->threads[i];
        visit((struct range){(uintptr_t)thread, (uintptr_t)&thread->thread_pointer}, context);
    }
    visit(roots->words, context);
}

enum cause roots_each_copy(const struct roots *roots, void (*visit)(struct range, void *),
                           void *context) {
    each_in_registers(roots, visit, context);
    int error = roots->asks_kernel ? kernel_held_each(visit, context) : 0;
    return error ? proc_failure(error) : CAUSE_NONE;
}

static void scan_copy(struct range copy, void *marker) {
    marker_scan_words(marker, copy);
}

/* A fork child's few blocks are often all found from small roots, and then the kernel need not be
 * asked which pages of a large parent's heap the child has written. The order changes no verdict.
 */
struct turns {
    struct marker *marker;
    struct root last[16];
    size_t last_count;
};

static bool scan_root(const struct root *root, void *context) {
    struct turns *turns = context;
    if (!image->by_fork || root->range.end - root->range.begin < LARGE_ROOT ||
        turns->last_count == COUNT_OF(turns->last))
        return marker_scan_root(turns->marker, root);
    turns->last[turns->last_count++] = *root;
    return true;
}

enum cause roots_scan(const struct roots *roots) {
    zones_check_all(roots->stacks->own);
    if (LIBC_IS_MUSL)
        musl_heap_begin_scan();
    each_in_registers(roots, scan_copy, roots->marker);
    struct turns turns = {.marker = roots->marker};
    enum cause cause = roots_each(roots, false, scan_root, &turns);
    for (size_t i = 0; !cause && i < turns.last_count && marker_goes_on(roots->marker); i++)
        marker_scan_root(roots->marker, &turns.last[i]);
    if (!cause && roots->asks_kernel && marker_goes_on(roots->marker))
        kernel_held_each(scan_copy, roots->marker);
    return cause;
}
