#include "deep.h"

#include "arch/stubs.h"
#include "arena.h"
#include "sandbox.h"
#include "sys.h"

#define STACK_BYTES (32u << 10)

/* There are as many as have ever been in use at once. Its fields share the page that is used most.
 */
struct stack {
    _Alignas(16) char bytes[STACK_BYTES - 16];
    struct stack *next;
    uint32_t is_taken;
};

static struct stack first SPARSE;

bool deep_stack_has(uintptr_t sp) {
    const struct stack *stack = &first;
    while (stack && sp - (uintptr_t)stack->bytes > sizeof stack->bytes)
        stack = LOAD(stack->next);
    return stack;
}

static struct stack *take_stack(void) {
    struct stack *stack = &first;
    while (stack && (PEEK(stack->is_taken) || !SWAP_IF(stack->is_taken, 0, 1)))
        stack = LOAD(stack->next);
    if (!stack && (stack = arena_take(sizeof *stack))) {
        stack->is_taken = 1;
        do
            stack->next = LOAD(first.next);
        while (!SWAP_IF(first.next, stack->next, stack));
    }
    return stack;
}

/* Without a filter to ask, it needs no frame. */
ALWAYS_INLINE bool block_signals(uint64_t *before) {
    static const uint64_t all = UINT64_MAX;
    return !(sandbox_active() || PEEK(sandbox_doubt)
                 ? SYS(rt_sigprocmask, SIG_SETMASK, &all, before, sizeof all)
                 : arch_syscall(__NR_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)before,
                                sizeof all, 0, 0));
}

NOINLINE void deep_call(void (*work)(void *), void *context) {
    /* The program's registers go on its own stack, where a scan looks for its pointers. */
    __builtin_unwind_init();
    uint64_t mask;
    bool blocks = !deep_stack_has((uintptr_t)&mask) && block_signals(&mask);
    struct stack *stack = blocks ? take_stack() : NULL;
    if (stack) {
        arch_call_on(stack->bytes + sizeof stack->bytes, work, context);
        STORE(stack->is_taken, 0);
    } else {
        work(context);
    }
    if (blocks)
        sys_set_signal_mask(mask);
}
