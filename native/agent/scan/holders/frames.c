#include "frames.h"

#include "heap/allocator.h"
#include "unwind/full.h"

#define WORD sizeof(uintptr_t)
/* A longer step is from one stack to another. */
#define LARGEST_SIGNAL_FRAME (64u << 10)
#define LARGEST_FRAME (256u << 20)

struct frame_words {
    struct graph *graph;
    const struct registers *callers; /* or NULL */
};

static bool is_preserved(unsigned number) {
    return REGISTERS_PRESERVED >> number & 1;
}

/* A function saves its caller's registers in its own frame, but what they hold is the caller's. */
static bool is_callers(const struct registers *callers, uintptr_t word) {
    for (unsigned i = 0; callers && i < REGISTER_COUNT; i++)
        if (is_preserved(i) && callers->value[i] == word)
            return true;
    return false;
}

static bool follow_own_words(struct range piece, void *context) {
    const struct frame_words *words = context;
    for (uintptr_t at = ALIGN_UP(piece.begin, WORD); at + WORD <= piece.end; at += WORD)
        if (!is_callers(words->callers, *(const uintptr_t *)at))
            graph_follow(words->graph, *(const uintptr_t *)at, 0);
    return graph_goes_on(words->graph);
}

static void add_thread(struct graph *graph, const struct living_thread *thread, bool is_late) {
    struct unwinder unwinder;
    unwinder_init(&unwinder);
    unwinder.registers = thread->registers;
    struct range libc = allocator.libc ? object_range(allocator.libc) : (struct range){0, 0};
    bool has_caller = true;
    for (int depth = 0; has_caller && depth < STACK_MAX_FRAMES && graph_goes_on(graph); depth++) {
        struct registers own = unwinder.registers;
        struct rule rule;
        has_caller = unwinder_step(&unwinder, &rule);
        struct frame_words words = {graph, has_caller ? &unwinder.registers : NULL};
        struct range frame = {own.value[REGISTER_SP], unwinder.registers.value[REGISTER_SP]};
        size_t largest = unwinder.registers.interrupted ? LARGEST_SIGNAL_FRAME : LARGEST_FRAME;
        if (rule.frame == FRAME_HIDDEN)
            continue;
        graph_begin_root(graph, (struct graph_root){HOLDER_STACK, thread->tid, .first = rule.frame,
                                                    .last = rule.frame});
        if (is_late && !depth && thread->stopped)
            follow_own_words((struct range){(uintptr_t)thread->stopped,
                                            (uintptr_t)&thread->stopped->thread_pointer},
                             &words);
        if (is_late || !range_has(libc, own.pc)) {
            for (unsigned i = 0; i < REGISTER_COUNT; i++)
                if (is_preserved(i) && !is_callers(words.callers, own.value[i]))
                    graph_follow(graph, own.value[i], 0);
            frame.begin -= is_late && own.interrupted ? ARCH_RED_ZONE : 0;
            if (has_caller && frame.end - frame.begin <= largest)
                memory_each_piece(frame, PAGES_IN_USE, follow_own_words, &words);
        }
        graph_end_root(graph);
    }
}

/* The frames of libc, in which a thread sleeps, lie over those of the calls before. So they have a
 * round of their own, with the scratch registers and what is below the stack pointer. */
void frames_add(struct graph *graph) {
    for (int is_late = 0; is_late < 2 && graph->unfound; is_late++) {
        for (size_t i = 0; i < graph->stacks->living_count; i++)
            add_thread(graph, &graph->stacks->living[i], is_late);
        graph_end_round(graph);
    }
}
