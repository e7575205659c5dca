#include "walk.h"

#include <sys/resource.h>

#include "allocator.h"
#include "base/arena.h"
#include "base/deep.h"
#include "base/startup.h"
#include "base/sys.h"
#include "stack_cut.h"
#include "unwind/full.h"

#define FIRST_CAPACITY 32
#define CHECKS_PER_FRAME 3
/* Beyond these distances, an address is taken to be on some other stack. */
#define LARGEST_STACK (1ul << 30)
#define LARGEST_FOREIGN_FRAME (4ul << 20)
#define SMALLEST_STACK (16ul << 10)
/* musl's descriptor is short, and on x86 may be the last thing in its mapping. */
#define DESCRIPTOR_WORDS (LIBC_IS_MUSL && !ARCH_DESCRIPTOR_OFFSET ? 20 : 256)

static const uintptr_t one = 1;
const struct check check_never_holds = {&one, 0};

static size_t tables_size(size_t capacity) {
    return (capacity + 1) *
           (sizeof(struct frame) + sizeof(struct step) + CHECKS_PER_FRAME * sizeof(struct check));
}

static bool resize(struct walker *walker, uint32_t capacity) {
    struct frame *frames = capacity <= STACK_MAX_FRAMES ? arena_take(tables_size(capacity)) : NULL;
    if (!frames)
        return false;
    if (walker->frames)
        arena_discard(walker->frames, tables_size(walker->allotted));
    frames->sp = UINTPTR_MAX;
    frames->hash = 1;
    walker->frames = frames;
    walker->steps = (struct step *)(frames + capacity + 1);
    walker->checks = (struct check *)(walker->steps + capacity + 1);
    walker->capacity = walker->allotted = capacity;
    walker_forget(walker);
    return true;
}

bool walker_init(struct walker *walker) {
    walker->generation = LOAD(modules_generation);
    return rules_init(&walker->rules) && resize(walker, FIRST_CAPACITY);
}

/* A thread's descriptor gives the address and size of its stack. Probing alone would run on into a
 * coroutine's stack where there is no guard page between, and that one may be unmapped later. */
static uintptr_t stated_floor(uintptr_t top) {
    const uintptr_t *words = (const uintptr_t *)(top + ARCH_DESCRIPTOR_OFFSET);
    uintptr_t floor = 0;
    for (size_t i = 0; i + 1 < DESCRIPTOR_WORDS; i++) {
        uintptr_t begin = words[i], size = words[i + 1];
        bool fits = top - begin < size && ARCH_IS_LIKELY_SIZE(size, top - begin);
        if (size >= SMALLEST_STACK && size <= LARGEST_STACK && fits)
            floor = MAX(floor, begin);
    }
    return floor;
}

/* glibc puts a thread's descriptor at the top of its stack, even of one that the program gave. */
void walker_adopt(struct walker *walker) {
    bool is_main = arch_thread_pointer() == startup.main_thread;
    uintptr_t top = is_main ? startup.stack_top : arch_thread_pointer();
    walker->stack = (struct range){ALIGN_DOWN(top - 1, page_size), top};
    uintptr_t stated = is_main ? 0 : stated_floor(top);
    walker->floor = stated ? stated : top - MIN(top, LARGEST_STACK);
    walker_forget(walker);
}

uintptr_t walk_probe_up(uintptr_t end, uintptr_t wanted) {
    if (wanted - end <= LARGEST_FOREIGN_FRAME)
        while (end < wanted && sys_readable(end))
            end += page_size;
    return end;
}

uintptr_t walk_to_goroutine(const struct rule *rule, uintptr_t sp) {
    struct unwinder unwinder;
    unwinder_init(&unwinder);
    if (!cgo_switch_back(rule->cgo, &unwinder.memory, &sp))
        return 0;
    uintptr_t cfa = sp + rule->cfa_offset;
    bool is_on_one_page = ALIGN_DOWN(sp, page_size) == ALIGN_DOWN(cfa - 1, page_size);
    return sys_readable(sp) && (is_on_one_page || sys_readable(cfa - 8)) ? cfa : 0;
}

/* Places count from the top of the stack, so that every run of a program cuts alike. */
struct step *walk_cut(const struct walker *walker) {
    struct stack_cut cut = {0};
    for (size_t i = stack_cut_first(walker->capacity); i < walker->capacity; i++)
        stack_cut_consider(&cut, i, walker->stack.end - walker->steps[i].sp);
    return walker->steps + cut.kept;
}

/* Probing goes upwards, since a touch below the main stack would grow it. */
bool walk_is_on_own_stack(struct walker *walker, uintptr_t sp) {
    if (sp >= walker->stack.end || sp < walker->floor)
        return false;
    uintptr_t lowest = ALIGN_DOWN(sp, page_size);
    for (uintptr_t page = lowest + page_size; page < walker->stack.begin; page += page_size) {
        if (!sys_readable(page)) {
            walker->floor = page;
            return false;
        }
    }
    walker->stack.begin = MIN(walker->stack.begin, MAX(lowest, walker->floor));
    return true;
}

/* A handler's own work may be in other functions that it jumps to, so its whole file counts, unless
 * the allocator is there too. */
static bool is_within(const struct unwinder *unwinder, const struct rule *rule,
                      const void *handler) {
    uintptr_t address = (uintptr_t)handler;
    if (allocator.is_built_in || allocator_owns(address))
        return unwinder_has_left(unwinder, handler);
    return object_at(rule->ra) == object_at(address);
}

/* Starts from this very function, because a complex rule may need any preserved register. */
static NOINLINE enum walk_outcome walk_fully(struct walker *walker, uintptr_t caller_sp,
                                             bool may_cut) {
    struct unwinder unwinder;
    UNWINDER_START(&unwinder);
    unwinder.follows_go = true;
    struct rule rule;
    const uintptr_t *sp = &unwinder.registers.value[REGISTER_SP];
    while ((*sp < caller_sp || deep_stack_has(*sp)) && unwinder_step(&unwinder, &rule))
        ;

    struct frame *frames = walker->frames;
    uint32_t count = 0;
    const void *new_handler = allocator_new_handler();
    bool in_handler = false, more = true;
    for (; more && count < walker->capacity; count += rule.kind != RULE_NOT_CODE) {
        in_handler |= unwinder.registers.interrupted;
        walker->was_interrupted |= unwinder.registers.interrupted;
        walker->steps[count].sp = *sp;
        more = unwinder_step(&unwinder, &rule);
        if (rule.kind == RULE_IN_ALLOCATOR && !in_handler)
            return WALK_IN_ALLOCATOR;
        in_handler |= new_handler && more && is_within(&unwinder, &rule, new_handler);
        frames[walker->capacity - count].frame = rule.frame;
    }
    if (more && !may_cut)
        return WALK_FULL;
    if (more)
        count = walk_cut(walker) - walker->steps;
    walker->end = more ? STACK_TOO_DEEP : unwinder.end;
    if (!more && !unwinder.registers.pc &&
        range_has(walker->stack, unwinder.registers.value[REGISTER_SP]))
        walker->end = STACK_BAD_FRAME; /* as in walk_frames */
    for (uint32_t i = 1; i <= count; i++) {
        frames[i].frame = frames[walker->capacity - count + i].frame;
        frames[i].sp = walker->steps[count - i].sp;
        frames[i].hash = hash_step(frames[i - 1].hash, frames[i].frame);
    }
    walker->top = frames + count;
    return WALK_DONE;
}

struct full_walk {
    struct walker *walker;
    uintptr_t caller_sp;
    bool may_cut;
    enum walk_outcome outcome;
};

static void serve_full_walk(void *context) {
    struct full_walk *walk = context;
    walk->outcome = walk_fully(walk->walker, walk->caller_sp, walk->may_cut);
}

static NOINLINE enum walk_outcome walk_deeply(struct walker *walker, uintptr_t sp, bool may_cut) {
    struct full_walk walk = {walker, sp, may_cut, WALK_DONE};
    deep_call(serve_full_walk, &walk);
    return walk.outcome;
}

/* Whether the last walk, which ended in the allocator, passed through the file of a C++
 * new_handler. What that allocates is the program's, though the allocator called it. */
static NOINLINE bool may_be_in_new_handler(const struct walker *walker) {
    const void *handler = allocator_new_handler();
    const struct link_map *object = handler ? object_at((uintptr_t)handler) : NULL;
    for (const struct step *step = walker->steps; object && step->rule->kind != RULE_IN_ALLOCATOR;
         step++)
        if (object_at(step->rule->ra) == object)
            return true;
    return false;
}

const struct frame *walk_carefully(struct walker *walker, uintptr_t ra, uintptr_t sp,
                                   uintptr_t fp) {
    uint32_t generation = LOAD(modules_generation);
    if (walker->generation != generation) {
        walker->generation = generation;
        rules_clear(&walker->rules);
        walker_forget(walker);
    }
    struct caller caller = {ra, sp, fp};
    bool foreign = !walk_is_on_own_stack(walker, sp), complex = false, may_cut = !walker->capacity;
    walker->capacity = walker->allotted;
    uintptr_t limit = foreign ? ALIGN_UP(sp + 1, page_size) : walker->stack.end;
    for (int restarts = 0;;) {
        if (foreign || complex || may_cut)
            walker_forget(walker);
        switch (complex ? walk_deeply(walker, sp, may_cut)
                        : walk_frames(walker, &caller, limit, foreign, may_cut)) {
        case WALK_DONE: {
            const struct frame *top = walker->top;
            if (foreign || complex || walker->end != STACK_ROOT)
                walker_forget(walker);
            if (walker->end == STACK_TOO_DEEP)
                walker->capacity = 0;
            return top;
        }
        case WALK_IN_ALLOCATOR:
            if (complex || !may_be_in_new_handler(walker))
                return NULL;
            complex = true;
            break;
        case WALK_AGAIN: /* a cache that cannot grow may be too small for this one stack */
            complex = ++restarts > 8;
            break;
        case WALK_FULL:
            may_cut = !resize(walker, 2 * walker->capacity);
            break;
        case WALK_TO_GOROUTINE:
            foreign = true;
            break;
        case WALK_COMPLEX:
            complex = true;
        }
    }
}
