#include "python_sites.h"

#include "allocator.h"
#include "base/arena.h"
#include "base/deep.h"
#include "pymalloc.h"
#include "python/chain.h"
#include "python/probing.h"
#include "python_origins.h"

#define WORD sizeof(uintptr_t)
#define CACHE_SLOTS 16384
#define MISSES_PER_MEMO 4
/* What is kept of a stack that is too deep. Little, since no two such stacks share a record. */
#define CUT_FRAMES 1024
/* The last sites are kept for native stacks, so that the heap's figures stay whole. */
#define MOST_SITES (7u << (SITE_BITS - 3))
#define PATIENCE_ROUNDS 10000

struct python_sites {
    const struct interpreter *interpreter; /* as of the memos */
    uint32_t misses;
    uint32_t is_reading;
    struct frame *woven; /* outermost first, after one that only has a hash */
    size_t woven_capacity, woven_count;
    struct site_entry cache[CACHE_SLOTS];
    struct memos memos;
    struct chain chain;
};

/* One search for a site. */
struct quest {
    struct python_memory memory;
    struct thread *thread;
    const struct frame *top;
    uintptr_t state;
    enum hook hook;
    uint32_t site;
};

void python_sites_forget(struct thread *thread) {
    if (thread->python)
        memos_forget(&thread->python->memos);
}

/* A thread that has seen no finalizer by now has read its state before that was freed. */
ALWAYS_INLINE bool is_intact(const struct interpreter *interpreter, uintptr_t state) {
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    uintptr_t finalizer = interpreter_finalizer(interpreter);
    return likely(!finalizer) || finalizer == state;
}

/* A reader sets its flag and then looks for a finalizer, with no fence between. But the finalizer
 * takes locks between showing itself and coming here, and then sleeps. */
void python_sites_before_unmap(void) {
    static bool has_waited;
    /* A fork child has its parent's log and count of threads until its own image begins. */
    bool has_readers = PEEK(thread_count) > 1 && image->connected;
    const struct interpreter *interpreter = has_readers ? interpreter_get() : NULL;
    if (!interpreter || interpreter->problem)
        return;
    bool is_ending = interpreter_finalizer(interpreter);
    if (is_ending && !LOAD(has_waited)) {
        int rounds = PATIENCE_ROUNDS;
        sys_sleep_us(20);
        for (const struct thread *thread = LOAD(threads); thread; thread = thread->next)
            while (thread != own_thread && LOAD(thread->python) &&
                   LOAD(thread->python->is_reading) && --rounds > 0)
                sys_sleep_us(100);
    }
    STORE(has_waited, is_ending);
}

#define AT(base, offset) (*(const uintptr_t *)((base) + (offset)))

/* An instruction's address tells its code too, but 3.10 has only its index. */
ALWAYS_INLINE uint64_t hash_places(const struct interpreter *interpreter, uintptr_t state,
                                   uint64_t hash) {
    const struct python_layout *layout = &interpreter->python.layout;
    size_t previous = layout->frame_previous, place = layout->frame_place;
    uintptr_t frame =
        AT(state, layout->thread_frame ? layout->thread_frame : layout->thread_cframe);
    uintptr_t base = layout->thread_base ? AT(state, layout->thread_base) : 0;
    if (!layout->thread_frame && is_intact(interpreter, state))
        frame = AT(frame, layout->cframe_frame);
    if (!is_intact(interpreter, state))
        return hash;
    unsigned left = STACK_MAX_FRAMES;
    if (unlikely(!layout->code_bytecode))
        for (; frame && left--; frame = AT(frame, previous))
            hash = hash_step(hash + *(const uint32_t *)(frame + place) * 0x9e3779b97f4a7c15u,
                             AT(frame, layout->frame_code));
    else
        for (; frame != base && frame && left--; frame = AT(frame, previous))
            hash = hash_step(hash, AT(frame, place));
    return hash;
}

/* The chain is in order wherever the interpreter allocates, as tracemalloc needs it to be. */
static bool read_own(struct python_memory *memory, uintptr_t address, void *bytes, size_t size) {
    const struct quest *quest = (const struct quest *)memory;
    typedef uintptr_t loose_word __attribute__((aligned(1)));
    size_t done = 0;
    for (; done + WORD <= size; done += WORD)
        *(loose_word *)(bytes + done) = *(const loose_word *)(address + done);
    for (; done < size; done++)
        ((char *)bytes)[done] = ((const char *)address)[done];
    return is_intact(quest->thread->python->interpreter, quest->state);
}

static bool make_room(struct python_sites *own, size_t count) {
    if (likely(count < own->woven_capacity))
        return true;
    size_t capacity = MAX(2 * count, 256);
    struct frame *woven = arena_take(capacity * sizeof *woven);
    if (!woven)
        return false;
    arena_discard(own->woven, own->woven_capacity * sizeof *woven);
    own->woven = woven;
    own->woven_capacity = capacity;
    own->woven_count = 0;
    woven->hash = 1;
    return true;
}

/* The outer frames are mostly those of the last stack, and keep their hashes. */
struct loom {
    struct frame *last, *same_until;
};

ALWAYS_INLINE void add_frame(struct loom *loom, uint64_t value) {
    struct frame *frame = ++loom->last;
    if (frame <= loom->same_until && frame->frame == value)
        return;
    loom->same_until = frame;
    frame->frame = value;
    frame->hash = hash_step(frame[-1].hash, value);
}

/* Each link goes inside the native frame that holds its anchor. One that is anchored beyond a cut
 * comes first, unless the stack was cut for its depth. */
static void weave(struct python_sites *own, const struct frame *native, const struct frame *top,
                  enum stack_end end) {
    const struct link *first = own->chain.links, *link = first + own->chain.count;
    struct loom loom = {own->woven, own->woven + own->woven_count};
    for (; end != STACK_ROOT && link > first && link[-1].anchor >= native->sp; link--)
        if (end != STACK_TOO_DEEP)
            add_frame(&loom, link[-1].frame);
    for (; native <= top; native++) {
        add_frame(&loom, native->frame);
        while (link > first && (link[-1].anchor >= native->sp || native == top))
            add_frame(&loom, (--link)->frame);
    }
    own->woven_count = loom.last - own->woven;
}

static void keep_innermost(struct python_sites *own) {
    size_t count = MIN(CUT_FRAMES, own->woven_count);
    const struct frame *frame = own->woven + 1 + own->woven_count - count;
    struct loom loom = {own->woven, own->woven};
    for (own->woven_count = count; count--; frame++)
        add_frame(&loom, frame->frame);
}

static bool is_crowded(const struct interpreter *interpreter) {
    if (likely(PEEK(next_site) < MOST_SITES))
        return false;
    if (!PEEK(image->has_too_many_sites))
        interpreter_tell(interpreter, PYTHON_TOO_MANY_SITES);
    POKE(image->has_too_many_sites, true);
    return true;
}

static void find_site(struct quest *quest, struct python_memory *memory) {
    struct thread *thread = quest->thread;
    struct python_sites *own = thread->python;
    const struct chain *chain = &own->chain;
    const struct frame *natives = thread->walker.frames + 1;
    enum stack_end end = thread->walker.end;
    chain_read(&own->chain, own->interpreter, memory, quest->state);
    if (!chain->count || quest->top < natives ||
        !make_room(own, quest->top + 1 - natives + chain->count)) {
        quest->site = site_for(thread, quest->top, quest->hook);
        return;
    }
    weave(own, natives, quest->top, end);
    if (chain->end == PYTHON_CUT || own->woven_count > STACK_MAX_FRAMES) {
        keep_innermost(own);
        end = STACK_TOO_DEEP;
    } else if (chain->end == PYTHON_TORN) {
        end = STACK_BAD_FRAME;
    }
    struct stack stack = {own->woven + 1, own->woven_count, end};
    uint64_t hash = own->woven[own->woven_count].hash + quest->hook;
    if (!(quest->site = site_in(site_slot(LOAD(site_table), hash), hash)))
        quest->site = is_crowded(own->interpreter) ? site_for(thread, quest->top, quest->hook)
                                                   : site_add(thread, stack, hash, quest->hook);
}

/* For a chain that may be half changed. */
static void find_site_warily(void *quest) {
    struct probing probing;
    probing_init(&probing);
    find_site(quest, &probing.memory);
}

/* Sets `is_reading`. Returns 0 if the thread has no frames that may be read. */
ALWAYS_INLINE uintptr_t begin_reading(struct python_sites *own, enum hook hook) {
    const struct interpreter *interpreter = own->interpreter;
    POKE(own->is_reading, true);
    SIGNAL_FENCE();
    uintptr_t state =
        HOOK_IS_PYTHONS(hook) ? interpreter->running_state() : interpreter->own_state();
    return is_intact(interpreter, state) ? state : 0;
}

ALWAYS_INLINE struct site_entry *entry_for(struct python_sites *own, uintptr_t state,
                                           uint64_t native_hash, enum hook hook, uint64_t *key) {
    uint64_t hash = hash_step(native_hash + hook, chain_epoch());
    *key = state ? hash_places(own->interpreter, state, hash) : hash;
    return &own->cache[*key % CACHE_SLOTS];
}

ALWAYS_INLINE struct sighting end_reading(struct python_sites *own, uint32_t site) {
    STORE(own->is_reading, false);
    return (struct sighting){site, .is_pythons = true};
}

enum presence { ABSENT, PERHAPS, PRESENT };

/* Where a stack is cut, the interpreter may be in the rest of it. */
static enum presence presence_of(const struct interpreter *interpreter, const struct walker *walker,
                                 const struct frame *top, const struct caller *caller) {
    bool is_delicate = interpreter->may_allocate_storage;
    if (is_delicate && range_has(allocator.loader, caller->ra))
        return ABSENT;
    for (; top > walker->frames; top--)
        if (interpreter_has(interpreter, top->frame))
            return PRESENT;
    return walker->end != STACK_ROOT && !is_delicate ? PERHAPS : ABSENT;
}

static bool has_lent_state;

/* From 3.12 the running state is thread-local, so the loader's own calls must not ask for it. */
static void look_for_loan(const struct interpreter *interpreter, const struct caller *caller) {
    if (interpreter->python.layout.thread_cframe || range_has(allocator.loader, caller->ra))
        return;
    uintptr_t running = interpreter->running_state();
    if (running && running != interpreter->own_state() && !interpreter_finalizer(interpreter))
        POKE(has_lent_state, true);
}

/* A host may start the interpreter on one thread, and run that thread's state on another. Up to
 * 3.12 a state says whose stack it is on. */
static bool may_run_elsewhere(const struct interpreter *interpreter, const struct walker *walker,
                              uintptr_t state) {
    size_t cframe = interpreter->python.layout.thread_cframe;
    return cframe ? !range_has(walker->stack, AT(state, cframe)) : PEEK(has_lent_state);
}

/* In the middle of a switch, greenlet copies one native stack over another and frees the copy. The
 * thread's state then still leads into the one that has been overwritten. */
static bool may_be_switching(const struct interpreter *interpreter, const struct walker *walker,
                             const struct frame *top) {
    while (top > walker->frames &&
           (top->frame == FRAME_HIDDEN || interpreter_has(interpreter, top->frame)))
        top--;
    const struct link_map *object =
        top > walker->frames ? modules_object(top->frame >> FRAME_MODULE_SHIFT) : NULL;
    return object && object_lookup(object, "PyInit__greenlet");
}

static NOINLINE struct sighting seek_by_walk(struct thread *thread, const struct caller *caller,
                                             enum hook hook, bool has_memo) {
    struct walker *walker = &thread->walker;
    walker->was_interrupted = false;
    const struct frame *top = walk(walker, caller);
    if (!top)
        return (struct sighting){.is_nested = true};
    const struct interpreter *interpreter = interpreter_get();
    enum presence presence = !interpreter || interpreter->problem ? ABSENT
                             : has_memo ? PRESENT
                                        : presence_of(interpreter, walker, top, caller);
    if (presence == ABSENT)
        return (struct sighting){.site = site_for(thread, top, hook)};
    if (!thread->python)
        STORE(thread->python, arena_take(sizeof *thread->python));
    struct python_sites *own = thread->python;
    if (!own)
        return (struct sighting){site_for(thread, top, hook), .is_pythons = true};

    own->interpreter = interpreter;
    bool is_wary = walker->was_interrupted ||
                   (hook == HOOK_free && !has_memo && may_be_switching(interpreter, walker, top));
    if (!walker->was_interrupted && !pymalloc_settle(interpreter))
        memos_forget(&own->memos);
    else if (!is_wary && !has_memo && ++own->misses % MISSES_PER_MEMO == 0)
        memos_add(&own->memos, walker, hook, top->hash, (void *)(uintptr_t)(top->hash >> 32));
    struct quest quest = {{read_own, true}, thread, top, begin_reading(own, hook), hook, 0};
    if (presence == PERHAPS && quest.state && may_run_elsewhere(interpreter, walker, quest.state))
        quest.state = 0;
    if (is_wary) {
        deep_call(find_site_warily, &quest);
        return end_reading(own, quest.site);
    }
    if (presence == PRESENT && hook != HOOK_free && !PEEK(has_lent_state))
        look_for_loan(interpreter, caller);
    python_origins_note_thread(interpreter, quest.state);
    uint64_t key;
    struct site_entry *entry = entry_for(own, quest.state, top->hash, hook, &key);
    if (entry->hash != key) {
        find_site(&quest, &quest.memory);
        *entry = (struct site_entry){.hash = quest.site ? key : 0, .site = quest.site};
    }
    return end_reading(own, entry->site);
}

struct sighting python_sites_seek(struct thread *thread, const struct caller *caller,
                                  enum hook hook) {
    struct python_sites *own = thread->python;
    const struct memo *memo = likely(own) ? memos_find(&own->memos, *caller, hook) : NULL;
    if (likely(memo)) {
        uint64_t key, native_hash = (uint64_t)(uintptr_t)memo->cell << 32 | memo->site;
        const struct site_entry *entry =
            entry_for(own, begin_reading(own, hook), native_hash, hook, &key);
        if (likely(entry->hash == key))
            return end_reading(own, entry->site);
        end_reading(own, 0);
    }
    return seek_by_walk(thread, caller, hook, memo);
}
