#include "weaver.h"

#include "base/arena.h"
#include "probing.h"

/* One is made whenever all are in use. A fork child never gets back those that were. */
struct spare_chain {
    struct spare_chain *next;
    uint32_t is_in_use;
    struct chain chain;
};

static struct spare_chain *spares;

static struct spare_chain *borrow(void) {
    struct spare_chain *spare = LOAD(spares);
    while (spare && !SWAP_IF(spare->is_in_use, 0, 1))
        spare = spare->next;
    if (spare || !(spare = arena_take(sizeof *spare)))
        return spare;
    spare->is_in_use = 1;
    do
        spare->next = LOAD(spares);
    while (!SWAP_IF(spares, spare->next, spare));
    return spare;
}

void weaver_init(struct weaver *weaver, bool is_own) {
    *weaver = (struct weaver){.is_own = is_own, .has_more = true};
    unwinder_init(&weaver->unwinder);
    weaver->unwinder.follows_go = true;
}

void weaver_deinit(struct weaver *weaver) {
    if (weaver->spare)
        STORE(weaver->spare->is_in_use, 0);
}

struct search {
    const struct python *python;
    struct python_memory *memory;
    uintptr_t sp, nearest_anchor, state;
};

static bool consider(uintptr_t state, void *context) {
    struct search *search = context;
    struct python_top top;
    struct python_frame innermost;
    enum python_end end;
    if (python_read_top(search->python, search->memory, state, &top) &&
        python_read_frames(search->python, search->memory, top, &innermost, 1, &end) &&
        innermost.anchor >= search->sp && innermost.anchor < search->nearest_anchor) {
        search->nearest_anchor = innermost.anchor;
        search->state = state;
    }
    return true;
}

/* Another thread's state is known by where its frames are anchored. If the nearest is on a third
 * stack, no native frame reaches that far, and none of its links is used. */
static uintptr_t find_state(const struct weaver *weaver, const struct interpreter *interpreter,
                            struct python_memory *memory, uintptr_t sp) {
    if (weaver->is_own) {
        uintptr_t state = interpreter->own_state(), finalizer = interpreter_finalizer(interpreter);
        return finalizer && finalizer != state ? 0 : state;
    }
    struct search search = {&interpreter->python, memory, sp, UINTPTR_MAX, 0};
    python_each_thread(&interpreter->python, memory, consider, &search);
    return search.state;
}

static void look(struct weaver *weaver, uint64_t frame, uintptr_t sp) {
    const struct interpreter *interpreter = interpreter_get();
    if (!interpreter || interpreter->problem || !interpreter_has(interpreter, frame))
        return;
    weaver->has_looked = true;
    struct probing probing;
    probing_init(&probing);
    uintptr_t state = find_state(weaver, interpreter, &probing.memory, sp);
    if (!state || !(weaver->spare = borrow()))
        return;
    weaver->chain = &weaver->spare->chain;
    chain_read(weaver->chain, interpreter, &probing.memory, state);
}

static void step(struct weaver *weaver) {
    const uintptr_t *sp = &weaver->unwinder.registers.value[REGISTER_SP];
    uintptr_t begin = *sp;
    struct rule rule;
    weaver->has_more = unwinder_step(&weaver->unwinder, &rule);
    weaver->pending = rule.kind == RULE_NOT_CODE ? FRAME_HIDDEN : rule.frame;
    weaver->has_pending = true;
    if (unlikely(PEEK(modules_interpreter)) && !weaver->has_looked)
        look(weaver, weaver->pending, begin);
    /* A signal's frame may lead to any other stack, and so seem to hold anything. */
    weaver->until = weaver->has_more && !weaver->unwinder.registers.interrupted ? *sp : 0;
}

bool weaver_next(struct weaver *weaver, uint64_t *frame) {
    if (!weaver->has_pending && !weaver->has_more)
        return false;
    if (!weaver->has_pending)
        step(weaver);
    const struct chain *chain = weaver->chain;
    if (chain && weaver->next < chain->count && chain->links[weaver->next].anchor < weaver->until) {
        *frame = chain->links[weaver->next++].frame;
        return true;
    }
    *frame = weaver->pending;
    weaver->has_pending = false;
    return true;
}

enum stack_end weaver_ending(const struct weaver *weaver) {
    enum python_end end = weaver->next ? weaver->chain->end : PYTHON_WHOLE;
    return end == PYTHON_CUT    ? STACK_TOO_DEEP
           : end == PYTHON_TORN ? STACK_BAD_FRAME
                                : weaver->unwinder.end;
}
