#include "stacks.h"

#include "base/arena.h"
#include "base/deep.h"
#include "base/sort.h"
#include "base/startup.h"
#include "descriptors.h"
#include "heap/allocator.h"
#include "image/image.h"
#include "libc/libc.h"
#include "signal_stack.h"
#include "signals/spare_stacks.h"
#include "unwind/full.h"
#include "waiters.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
#define ENTRY_FRAME_BYTES 64
#define LARGEST_FRAMES (8u << 20)
#define MOST_MODULES 65536
#define MAIN_TLS_RANGES 32
#define AWAY 1 /* in a thread pointer: its frames are not on its own stack, or not known */

/* What a walk down a living thread's stack tells. */
struct walk {
    uintptr_t lowest_live; /* 0 if there is no telling */
    bool is_in_start;      /* the thread's function has not returned */
};

struct survey {
    struct stacks *stacks;
    struct marker *marker;
    /* Of the living threads, each in order: where their frames begin, and their thread pointers. */
    uintptr_t *lives, *pointers;
    size_t count;
    int makes_contexts; /* or -1 until it matters */
};

static bool may_nest_stacks(struct survey *survey) {
    if (survey->makes_contexts < 0)
        survey->makes_contexts = object_any_imports("makecontext");
    return survey->makes_contexts || signal_stack_is_nested;
}

/* A handler's frames there are in the agent's memory, which is no root. Returns whether there were
 * any. */
static bool leave_spare_stack(struct survey *survey, struct unwinder *unwinder) {
    const uintptr_t *sp = &unwinder->registers.value[REGISTER_SP];
    struct range spare = spare_stack_at(*sp);
    if (!spare.end)
        return false;
    uintptr_t lowest = MAX(ALIGN_DOWN(*sp, WORD) - ARCH_RED_ZONE, spare.begin);
    marker_scan_words(survey->marker, (struct range){lowest, spare.end});
    for (struct rule rule; range_has(spare, *sp) && unwinder_step(unwinder, &rule);)
        ;
    return true;
}

/* The stack of a coroutine or a signal handler may be an array in a frame of the thread's own, and
 * then there are live frames below sp. Only a walk that gets to the end can rule that out. */
static struct walk walk_from(struct survey *survey, struct unwinder unwinder,
                             const struct descriptor *descriptor) {
    size_t red_zone = unwinder.registers.interrupted ? ARCH_RED_ZONE : 0;
    struct rule rule;
    struct walk walk = {0};
    while (deep_stack_has(unwinder.registers.value[REGISTER_SP]) && unwinder_step(&unwinder, &rule))
        ;
    /* The search takes as long as there are threads. */
    if (!range_has(descriptor->stack, unwinder.registers.value[REGISTER_SP]) &&
        leave_spare_stack(survey, &unwinder))
        red_zone = ARCH_RED_ZONE;
    uintptr_t sp = unwinder.registers.value[REGISTER_SP];
    uintptr_t start = descriptor->start ? spare_stacks_thread_function(*descriptor->start) : 0;
    int depth = 0;
    for (; depth < STACK_MAX_FRAMES && unwinder_step(&unwinder, &rule); depth++) {
        if (unwinder.registers.value[REGISTER_SP] < sp)
            return walk;
        walk.is_in_start |= start && unwinder.function == start;
    }
    bool at_entry = startup.stack_top - unwinder.registers.value[REGISTER_SP] <= ENTRY_FRAME_BYTES;
    bool is_whole = depth < STACK_MAX_FRAMES && unwinder.end == STACK_ROOT;
    if (at_entry || (is_whole ? !unwinder.bare_root : !may_nest_stacks(survey)))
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

/* `thread` is NULL for the calling one. */
static void survey_living(struct survey *survey, struct stopped_thread *thread) {
    struct descriptor descriptor =
        descriptor_at(thread ? thread->thread_pointer : arch_thread_pointer());
    struct unwinder unwinder;
    unwinder_init(&unwinder);
    unwinder.registers = thread ? arch_stopped_registers(&thread->registers) : *survey->stacks->own;
    if (thread)
        waiter_leave_libc(survey->marker, thread, &unwinder);
    struct walk walk = walk_from(survey, unwinder, &descriptor);
    if (descriptor.modules) {
        keep_tls_blocks(survey->marker, descriptor.modules, true);
        marker_scan_word(survey->marker,
                         (uintptr_t)(descriptor.modules - 2)); /* held by its middle */
    }
    if (walk.is_in_start && !descriptor.has_ended)
        add_dead(survey->stacks, (uintptr_t)descriptor.result, (uintptr_t)(descriptor.result + 1));
    survey->stacks->living[survey->stacks->living_count++] =
        (struct living_thread){unwinder.registers, thread, descriptor.pointer, walk.lowest_live,
                               thread ? thread->tid : SYS(gettid)};
    survey->lives[survey->count] = walk.lowest_live;
    survey->pointers[survey->count++] =
        descriptor.pointer | (range_has(descriptor.stack, walk.lowest_live) ? 0 : AWAY);
}

/* The index of the first that is not below `value`. */
static size_t search(const uintptr_t *words, size_t count, uintptr_t value) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (words[middle] < value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static bool has_pointer(const struct survey *survey, uintptr_t pointer) {
    size_t index = search(survey->pointers, survey->count, pointer);
    return index < survey->count && survey->pointers[index] == pointer;
}

/* Where the lowest frames on this stack begin, or 0. A thread from a raw clone may run in an array
 * on its creator's stack. */
static uintptr_t lowest_in(const struct survey *survey, struct range stack) {
    size_t index = search(survey->lives, survey->count, stack.begin);
    return index < survey->count && range_has(stack, survey->lives[index]) ? survey->lives[index]
                                                                           : 0;
}

/* A thread that is away on another stack, in a coroutine or a signal handler, keeps all of its own.
 * One from a raw clone may share its creator's descriptor. */
static void bury_below_frames(const struct survey *survey, uintptr_t pointer) {
    if (!has_pointer(survey, pointer | AWAY)) {
        struct range stack = descriptor_at(pointer).stack;
        add_dead(survey->stacks, stack.begin, lowest_in(survey, stack));
    }
}

/* Nothing runs the destructors of the main thread's thread_local objects when it ends. */
static bool has_tls_objects(const struct link_map *object) {
    return object_imports(object, "__cxa_thread_atexit") ||
           object_imports(object, "__cxa_thread_atexit_impl");
}

/* The main thread's static TLS lies among the loader's own data, so it goes module by module. They
 * are numbered in the order of loading. libc does not tidy its own up when this thread ends. */
static void bury_main_tls(struct stacks *stacks, const struct descriptor *main) {
    struct range reach = descriptor_tls_reach(main);
    size_t number = 0;
    bool is_late = false;
    for (const struct link_map *object = object_first(); object;
         is_late |= !object_next(object), object = object->l_next) {
        /* A stopped thread may have unmapped a late one, which is still on the list. */
        if (is_late && libc_loader_state()->r_state != RT_CONSISTENT)
            return;
        struct object_headers headers = object_headers(object);
        if (!headers.count)
            return;
        for (const ElfW(Phdr) *each = headers.first; each < headers.first + headers.count; each++) {
            if (each->p_type != PT_TLS || !each->p_memsz ||
                (!is_late && ++number > main->modules[-2]))
                continue;
            uintptr_t begin =
                is_late ? descriptor_static_tls(main, object) : main->modules[2 * number];
            if (object != allocator.libc && !has_tls_objects(object) && range_has(reach, begin) &&
                each->p_memsz <= reach.end - begin)
                add_dead(stacks, begin, begin + each->p_memsz);
        }
    }
}

static void bury_if_ended(const struct descriptor *descriptor, void *context) {
    struct survey *survey = context;
    struct marker *marker = survey->marker;
    struct range notes = descriptor->notes;
    bool is_main = !notes.end;
    if (has_pointer(survey, descriptor->pointer) ||
        has_pointer(survey, descriptor->pointer | AWAY) || lowest_in(survey, descriptor->stack) ||
        !descriptor->modules)
        return;
    /* A fork child may have been lent something on the stack of another thread of its parent's. */
    if (!descriptor->has_ended && (is_main || image->by_fork))
        return;
    if (is_main && startup.main_thread && startup.main_thread != descriptor->pointer)
        return;
    marker_keep(marker, (uintptr_t)(descriptor->modules - 2));
    if (!is_main || !object_any_imports("__cxa_thread_atexit"))
        keep_tls_blocks(marker, descriptor->modules, false);
    if (is_main) {
        survey->stacks->main_has_ended = true;
        bury_main_tls(survey->stacks, descriptor);
        return;
    }
    add_dead(survey->stacks, descriptor->stack.begin, descriptor->stack.end);
    marker_keep(marker, ((const uintptr_t *)notes.end)[-1]); /* for priority ceilings */
    /* One that has neither run nor ended is just being made. */
    uintptr_t start = (uintptr_t)descriptor->start;
    if (!descriptor->has_ended)
        marker_scan_words(marker, (struct range){start ? start : notes.begin, notes.end});
    else if (!descriptor->is_reaped)
        marker_scan_words(marker, (struct range){notes.begin, start ? start : notes.end});
}

static void count_one(const struct descriptor *descriptor, void *count) {
    (void)descriptor;
    ++*(size_t *)count;
}

static bool make_room(struct survey *survey) {
    struct stacks *stacks = survey->stacks;
    size_t living = stacks->world->count + 1;
    stacks->capacity = 2 * living + MAIN_TLS_RANGES;
    descriptors_each(count_one, &stacks->capacity);
    size_t words = 2 * (stacks->capacity + living) + living * sizeof *stacks->living / WORD;
    size_t size = ALIGN_UP(words * WORD, page_size);
    if (!(stacks->begins = words <= COUNT_OF(stacks->few) ? stacks->few : arena_map(size)))
        return false;
    if (stacks->begins != stacks->few)
        stacks->memory =
            (struct range){(uintptr_t)stacks->begins, (uintptr_t)stacks->begins + size};
    stacks->ends = stacks->begins + stacks->capacity;
    survey->lives = stacks->ends + stacks->capacity;
    survey->pointers = survey->lives + living;
    stacks->living = (struct living_thread *)(survey->pointers + living);
    return true;
}

bool stacks_survey(struct stacks *stacks, struct marker *marker) {
    struct stopped_thread *first = stacks->world->threads, *end = first + stacks->world->count;
    struct survey survey = {stacks, marker, .makes_contexts = -1};
    descriptors_begin_scan();
    if (!make_room(&survey))
        return false;

    if (stacks->own)
        survey_living(&survey, NULL);
    for (struct stopped_thread *thread = first; thread < end; thread++)
        survey_living(&survey, thread);

    sort_words(survey.lives, survey.count);
    sort_words(survey.pointers, survey.count);
    for (size_t i = 0; i < survey.count; i++)
        bury_below_frames(&survey, survey.pointers[i]);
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
    size_t low = search(stacks->ends, stacks->count, address + 1);
    return low < stacks->count ? (struct range){stacks->begins[low], stacks->ends[low]}
                               : (struct range){0, 0};
}

/* Programs get away with starting a thread on a local variable of a main that then ends. */
struct range stacks_dead_in_main(const struct stacks *stacks, struct range mapping) {
    struct range dead = {mapping.begin, startup.stack_top - WORD};
    bool is_known = stacks->main_has_ended;
    for (size_t i = 0; i < stacks->living_count; i++) {
        uintptr_t live = stacks->living[i].lowest_live, pointer = stacks->living[i].pointer;
        const uintptr_t *start = stacks->main_has_ended ? descriptor_at(pointer).start : NULL;
        if (start && range_has(dead, start[1]))
            dead.end = start[1];
        if (range_has(mapping, live)) {
            dead.end = MIN(dead.end, live);
            is_known = true;
        } else if (pointer && pointer == startup.main_thread) {
            return (struct range){0, 0};
        }
    }
    return is_known ? dead : (struct range){0, 0};
}

uintptr_t stacks_end_of(const struct stacks *stacks, uintptr_t address) {
    for (size_t i = 0; i < stacks->living_count; i++) {
        uintptr_t live = stacks->living[i].lowest_live, pointer = stacks->living[i].pointer;
        bool is_main = pointer == startup.main_thread;
        uintptr_t top = is_main ? startup.stack_top : pointer;
        if (live && live <= address && address < top && top - live < LARGEST_FRAMES)
            return is_main ? UINTPTR_MAX : MAX(top, descriptor_range(pointer).end);
    }
    return 0;
}

bool stacks_hold(const struct stacks *stacks, uintptr_t address) {
    return stacks_end_of(stacks, address);
}

bool stacks_run_in(const struct stacks *stacks, struct range range) {
    for (size_t i = 0; i < stacks->living_count; i++)
        if (range_has(range, stacks->living[i].registers.value[REGISTER_SP]))
            return true;
    return false;
}
