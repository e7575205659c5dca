#include "stacks.h"

#include "base/arena.h"
#include "base/deep.h"
#include "base/sort.h"
#include "base/startup.h"
#include "descriptors.h"
#include "heap/allocator.h"
#include "memory.h"
#include "unwind/full.h"
#include "waiters.h"

#define WORD sizeof(uintptr_t)
#define ENTRY_FRAME_BYTES 64
#define LARGEST_FRAMES (8u << 20)
#define MOST_MODULES 65536
#define MAIN_TLS_RANGES 32

/* What a walk down a living thread's stack tells. */
struct walk {
    uintptr_t lowest_live; /* 0 if there is no telling */
    bool is_in_start;      /* the thread's function has not returned */
};

struct survey {
    struct stacks *stacks;
    struct marker *marker;
};

/* The stack of a coroutine or a signal handler may be an array in a frame of the thread's own, and
 * then there are live frames below sp. */
static struct walk walk_from(struct unwinder unwinder, const struct descriptor *descriptor) {
    size_t red_zone = unwinder.registers.interrupted ? ARCH_RED_ZONE : 0;
    struct rule rule;
    struct walk walk = {0};
    while (deep_stack_has(unwinder.registers.value[REGISTER_SP]) && unwinder_step(&unwinder, &rule))
        ;
    uintptr_t sp = unwinder.registers.value[REGISTER_SP];
    for (int i = 0; i < STACK_MAX_FRAMES && unwinder_step(&unwinder, &rule); i++) {
        if (unwinder.registers.value[REGISTER_SP] < sp)
            return walk;
        walk.is_in_start |= descriptor->start && unwinder.function == *descriptor->start;
    }
    bool at_entry = startup.stack_top - unwinder.registers.value[REGISTER_SP] <= ENTRY_FRAME_BYTES;
    if (at_entry || !unwinder.bare_root)
        walk.lowest_live = sp - red_zone;
    return walk;
}

static void add_dead(struct stacks *stacks, uintptr_t begin, uintptr_t end) {
    if (begin < end && stacks->count < stacks->capacity) {
        stacks->begins[stacks->count] = begin;
        stacks->ends[stacks->count++] = end;
    }
}

/* The TLS of a library that was loaded late is a block of libc's, which keeps it for a while after
 * the thread has ended or the library has gone. What was left in it is no root. */
static void keep_tls_blocks(struct marker *marker, const uintptr_t *modules, bool only_unloaded) {
    for (size_t number = 1; number <= MIN(modules[-2], MOST_MODULES); number++) {
        const uintptr_t *entry = modules + 2 * number;
        if (!memory_touch((uintptr_t)entry))
            return;
        if (entry[0] && (!only_unloaded || descriptors_module_is_gone(number, modules[0]))) {
            marker_keep(marker, entry[0]);
            marker_keep(marker, entry[1]); /* where it begins, if it was aligned */
        }
    }
}

/* Returns where the thread's live stack begins, or 0. `thread` is NULL for the calling one. */
static uintptr_t survey_living(struct survey *survey, struct stopped_thread *thread) {
    struct descriptor descriptor =
        descriptor_at(thread ? thread->thread_pointer : arch_thread_pointer());
    struct unwinder unwinder;
    unwinder_init(&unwinder);
    unwinder.registers = thread ? arch_stopped_registers(&thread->registers) : *survey->stacks->own;
    if (thread)
        waiter_leave_libc(thread, &unwinder);
    struct walk walk = walk_from(unwinder, &descriptor);
    if (descriptor.modules) {
        keep_tls_blocks(survey->marker, descriptor.modules, true);
        marker_scan_word(survey->marker,
                         (uintptr_t)(descriptor.modules - 2)); /* held by its middle */
    }
    if (walk.is_in_start && !descriptor.has_ended)
        add_dead(survey->stacks, (uintptr_t)descriptor.result, (uintptr_t)(descriptor.result + 1));
    return walk.lowest_live;
}

struct use {
    bool is_used;
    uintptr_t lowest_live; /* or 0 */
};

/* A thread that is away on another stack, in a coroutine or a signal handler, keeps all of its own.
 * One from a raw clone may share its creator's descriptor, or run in an array on its stack. */
static struct use use_of(const struct stacks *stacks, struct range stack, uintptr_t pointer) {
    struct use use = {false, UINTPTR_MAX};
    for (size_t i = 0; i < stacks->world->count + !!stacks->own; i++) {
        const struct stopped_thread *thread = &stacks->world->threads[i];
        bool is_own = i == stacks->world->count;
        uintptr_t live = is_own ? stacks->own_live : thread->lowest_live;
        uintptr_t own_pointer = is_own ? arch_thread_pointer() : thread->thread_pointer;
        if ((pointer && own_pointer == pointer) || range_has(stack, live))
            use = (struct use){true, range_has(stack, live) ? MIN(use.lowest_live, live) : 0};
    }
    return use;
}

static void bury_below_frames(struct stacks *stacks, uintptr_t pointer) {
    struct range stack = descriptor_at(pointer).stack;
    if (stack.end)
        add_dead(stacks, stack.begin, use_of(stacks, stack, pointer).lowest_live);
}

/* The main thread's static TLS lies among the loader's own data, so it goes module by module. They
 * are numbered in the order of loading. libc does not tidy its own up when this thread ends. */
static void bury_main_tls(struct stacks *stacks, const struct descriptor *main) {
    struct range reach = descriptor_tls_reach(main);
    size_t number = 0;
    for (const struct link_map *object = object_first(); object; object = object_next(object)) {
        struct object_headers headers = object_headers(object);
        if (!headers.count)
            return;
        for (const ElfW(Phdr) *each = headers.first; each < headers.first + headers.count; each++) {
            if (each->p_type != PT_TLS || !each->p_memsz || ++number > main->modules[-2])
                continue;
            uintptr_t begin = main->modules[2 * number];
            if (object != allocator.libc && range_has(reach, begin) &&
                each->p_memsz <= reach.end - begin)
                add_dead(stacks, begin, begin + each->p_memsz);
        }
    }
}

static void bury_if_ended(const struct descriptor *descriptor, void *context) {
    struct survey *survey = context;
    struct marker *marker = survey->marker;
    struct range notes = descriptor->notes;
    if (use_of(survey->stacks, descriptor->stack, descriptor->pointer).is_used ||
        !descriptor->modules || (!notes.end && !descriptor->has_ended))
        return;
    marker_keep(marker, (uintptr_t)(descriptor->modules - 2));
    keep_tls_blocks(marker, descriptor->modules, false);
    if (!notes.end) {
        survey->stacks->main_has_ended = true;
        bury_main_tls(survey->stacks, descriptor);
        return;
    }
    add_dead(survey->stacks, descriptor->stack.begin, descriptor->stack.end);
    marker_keep(marker, ((const uintptr_t *)notes.end)[-1]); /* for priority ceilings */
    /* One that has neither run nor ended is just being made, or was left behind by a fork. */
    uintptr_t start = (uintptr_t)descriptor->start;
    if (!descriptor->has_ended && survey->stacks->world->count)
        marker_scan_words(marker, (struct range){start ? start : notes.begin, notes.end});
    else if (descriptor->has_ended && !descriptor->is_reaped)
        marker_scan_words(marker, (struct range){notes.begin, start ? start : notes.end});
}

static void count_one(const struct descriptor *descriptor, void *count) {
    (void)descriptor;
    ++*(size_t *)count;
}

static bool make_room(struct stacks *stacks) {
    size_t wanted = 2 * (stacks->world->count + 1) + MAIN_TLS_RANGES;
    descriptors_each(count_one, &wanted);
    stacks->capacity = MAX(wanted, FEW_DEAD_RANGES);
    stacks->begins = stacks->few;
    if (wanted > FEW_DEAD_RANGES) {
        size_t size = ALIGN_UP(2 * wanted * WORD, page_size);
        if (!(stacks->begins = arena_map(size)))
            return false;
        stacks->memory =
            (struct range){(uintptr_t)stacks->begins, (uintptr_t)stacks->begins + size};
    }
    stacks->ends = stacks->begins + stacks->capacity;
    return true;
}

bool stacks_survey(struct stacks *stacks, struct marker *marker) {
    struct stopped_thread *first = stacks->world->threads, *end = first + stacks->world->count;
    struct survey survey = {stacks, marker};
    descriptors_begin_scan();
    if (!make_room(stacks))
        return false;

    if (stacks->own)
        stacks->own_live = survey_living(&survey, NULL);
    for (struct stopped_thread *thread = first; thread < end; thread++)
        thread->lowest_live = survey_living(&survey, thread);

    if (stacks->own)
        bury_below_frames(stacks, arch_thread_pointer());
    for (struct stopped_thread *thread = first; thread < end; thread++)
        bury_below_frames(stacks, thread->thread_pointer);
    descriptors_each(bury_if_ended, &survey);

    /* Sorted apart, the two lists still cover the same addresses. */
    sort_words(stacks->begins, stacks->count);
    sort_words(stacks->ends, stacks->count);
    return true;
}

void stacks_deinit(struct stacks *stacks) {
    if (stacks->memory.end)
        SYS(munmap, stacks->memory.begin, stacks->memory.end - stacks->memory.begin);
}

struct range stacks_dead_from(const struct stacks *stacks, uintptr_t address) {
    size_t low = 0, high = stacks->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (stacks->ends[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < stacks->count ? (struct range){stacks->begins[low], stacks->ends[low]}
                               : (struct range){0, 0};
}

/* Programs get away with starting a thread on a local variable of a main that then ends. */
struct range stacks_dead_in_main(const struct stacks *stacks, struct range mapping) {
    struct use use = use_of(stacks, mapping, startup.main_thread);
    if (use.is_used || !stacks->main_has_ended)
        return (struct range){mapping.begin, MAX(mapping.begin, use.is_used ? use.lowest_live : 0)};
    struct range dead = {mapping.begin, startup.stack_top - WORD};
    for (size_t i = 0; i < stacks->world->count + !!stacks->own; i++) {
        bool is_own = i == stacks->world->count;
        const uintptr_t *start =
            descriptor_at(is_own ? arch_thread_pointer() : stacks->world->threads[i].thread_pointer)
                .start;
        if (start && range_has(dead, start[1]))
            dead.end = start[1];
    }
    return dead;
}

static bool frames_hold(uintptr_t live, uintptr_t pointer, uintptr_t address) {
    uintptr_t top = pointer == startup.main_thread ? startup.stack_top : pointer;
    return live && live <= address && address < top && top - live < LARGEST_FRAMES;
}

bool stacks_hold(const struct stacks *stacks, uintptr_t address) {
    bool holds = stacks->own && frames_hold(stacks->own_live, arch_thread_pointer(), address);
    for (size_t i = 0; !holds && i < stacks->world->count; i++) {
        const struct stopped_thread *thread = &stacks->world->threads[i];
        holds = frames_hold(thread->lowest_live, thread->thread_pointer, address);
    }
    return holds;
}
