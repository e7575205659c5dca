#include "actions.h"

#include "arch/stubs.h"
#include "base/sandbox.h"
#include "image/image.h"
#include "libc/libc.h"

#define LAST_SIGNAL 64
#define WORD_BITS (8 * sizeof(long))
#define FAULTS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))
/* They come again if the handler returns, which is all that can end pid 1. */
#define REPEATING (FAULTS | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))
#define NOT_FATAL                                                                            \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | \
     SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define LIBCS_OWN (SIGNAL_BIT(32) | SIGNAL_BIT(33) | (LIBC_IS_MUSL ? SIGNAL_BIT(34) : 0))
#define FATAL (~(NOT_FATAL | LIBCS_OWN | SIGNAL_BIT(SIGKILL)))
/* The kernel accepts a signal stack that is too small for today's registers. */
#define LEAST_STACK_BYTES 5120

static struct signal_watchers watchers;
static uint64_t wanted, guarded;
static bool (*fault_filter)(const siginfo_t *, ucontext_t *);
static bool has_tiny_stack;
/* What the program set, where the kernel has a handler of the agent's. */
static struct sys_action programs[LAST_SIGNAL + 1];

static sys_handler stand_in, pass_on;

static bool is_guarded(int signal) {
    return signal > 0 && signal <= LAST_SIGNAL && PEEK(guarded) & SIGNAL_BIT(signal);
}

static bool is_filtered(int signal) {
    return fault_filter && FAULTS & SIGNAL_BIT(signal);
}

/* A vfork child has actions of its own, but its parent's memory. */
static bool is_borrowed(void) {
    return image->has_lent_memory && image->pid && SYS(getpid) != image->pid;
}

#ifdef ARCH_HAS_WATCHPOINTS
static bool (*trap_filter)(const siginfo_t *, ucontext_t *);
static void (*hold_traps)(bool);

void actions_filter_traps(bool (*filter)(const siginfo_t *, ucontext_t *), void (*hold)(bool)) {
    trap_filter = filter;
    hold_traps = hold;
}

void actions_hold(int signal, bool is_held) {
    if (signal == SIGTRAP && hold_traps)
        hold_traps(is_held);
}

/* One may still be on its way to another thread when the program sets a handler. */
static bool may_be_own_trap(int signal) {
    return signal == SIGTRAP && trap_filter;
}

static bool is_own_trap(int signal, const siginfo_t *info, ucontext_t *context) {
    return may_be_own_trap(signal) && trap_filter(info, context);
}
#else
#define may_be_own_trap(signal) false
#define is_own_trap(...) false
#endif

/* It asks no filter. One that is about to come may forbid what is still allowed, and one that is
 * there has been checked by can_die_in_handler. */
static long set_action(int signal, const struct sys_action *action, struct sys_action *old) {
    return arch_syscall(__NR_rt_sigaction, signal, (long)action, (long)old, sizeof old->mask, 0, 0);
}

bool actions_stand_in_for(int signal) {
    struct sys_action action;
    return is_guarded(signal) && !sys_action(signal, NULL, &action) && action.handler == stand_in;
}

void actions_die_on_return(const siginfo_t *info, ucontext_t *context) {
    int signal = info->si_signo;
    set_action(signal, &(struct sys_action){0}, NULL);
    /* This is the mask from before any sigsuspend. */
    ((unsigned long *)&context->uc_sigmask)[(signal - 1) / WORD_BITS] &=
        ~(1ul << (signal - 1) % WORD_BITS);
    long pid = arch_syscall(__NR_getpid, 0, 0, 0, 0, 0, 0);
    long tid = arch_syscall(__NR_gettid, 0, 0, 0, 0, 0, 0);
    if (SYS(rt_tgsigqueueinfo, pid, tid, signal, info) &&
        arch_syscall(__NR_tgkill, pid, tid, signal, 0, 0, 0))
        SYS(kill, pid, signal); /* which needs no room in the user's queue */
}

/* It is kept apart so that its caller's frame stays small. */
static NOINLINE bool is_chained(int signal, const void *return_address) {
    struct sys_action action;
    return return_address != arch_signal_return && !sys_action(signal, NULL, &action) &&
           action.handler && action.handler != stand_in;
}

static void stand_in(int signal, siginfo_t *info, void *context) {
    bool is_fault = info && REPEATING & SIGNAL_BIT(signal) && info->si_code > 0;
    if (!info || !context || is_own_trap(signal, info, context) ||
        (is_fault && is_filtered(signal) && fault_filter(info, context)))
        return;
    /* Code that makes its own system calls may take this for an earlier handler, and pass its
     * signals on. It would not have passed them to the default action, unless it could not go on.
     */
    if (!is_fault && (is_chained(signal, __builtin_return_address(0)) || SYS(getpid) == 1))
        return;
    sys_block_signals();
    if (watchers.before_death)
        watchers.before_death(info, context);
    actions_die_on_return(info, context);
}

/* SA_RESETHAND has taken pass_on away, but has left its flags. */
static NOINLINE void after_reset(int signal, bool was_due) {
    struct sys_action action, own = programs[signal];
    if (sys_action(signal, NULL, &action) || action.handler)
        return;
    own.handler = NULL;
    action.handler = pass_on;
    sys_action(signal, was_due ? &own : &action, NULL);
    if (was_due)
        actions_settle(signal);
}

/* Returns the handler to go on to, or NULL. */
static NOINLINE sys_handler *before_handler(int signal, siginfo_t *info, void *context) {
    sys_handler *handler = LOAD(programs[signal].handler);
    bool is_due = !is_own_trap(signal, info, context) &&
                  !(is_filtered(signal) && info->si_code > 0 && fault_filter(info, context));
    if (programs[signal].flags & SA_RESETHAND)
        after_reset(signal, is_due);
    if (is_due && signal == SIGABRT && watchers.before_abort_handler)
        watchers.before_abort_handler();
    /* Another thread has set the default action meanwhile. */
    if (is_due && !handler) {
        long pid = SYS(getpid), tid = SYS(gettid);
        SYS(tgkill, pid, tid, signal);
    }
    return is_due ? handler : NULL;
}

/* By a jump, so that the program's handler has the same stack as without it. */
static void pass_on(int signal, siginfo_t *info, void *context) {
    sys_handler *handler = before_handler(signal, info, context);
    if (handler)
        handler(signal, info, context);
}

/* What to give the kernel for an action of the program's. A restorer suits only the kind of frame
 * that it was chosen for. */
static struct sys_action disguised(int signal, struct sys_action own) {
    unsigned long for_siginfo = SA_SIGINFO | SYS_SA_RESTORER;
    if (!own.handler) {
        bool takes_stack = FAULTS & SIGNAL_BIT(signal) || !PEEK(has_tiny_stack);
        unsigned long flags = for_siginfo | (own.flags & SA_RESTART) | takes_stack * SA_ONSTACK;
        return (struct sys_action){stand_in, flags, arch_signal_return, {~0u, ~0u}};
    }
    bool needs_info = is_filtered(signal) || may_be_own_trap(signal);
    bool is_needed = own.flags & SA_RESETHAND || signal == SIGABRT || needs_info;
    if (!is_needed || (void *)own.handler == (void *)SIG_IGN || own.handler == stand_in ||
        own.handler == pass_on || is_borrowed())
        return own;
    own.handler = pass_on;
    if (needs_info && !(own.flags & SA_SIGINFO)) {
        own.flags |= for_siginfo;
        own.restorer = arch_signal_return;
    }
    return own;
}

/* Returns false if the kernel had another action than `own`, which it then keeps. */
static bool replace(int signal, const struct sys_action *own) {
    struct sys_action action = disguised(signal, *own), replaced;
    if (action.handler == own->handler)
        return true;
    if (!is_borrowed())
        programs[signal] = *own;
    if (sys_action(signal, &action, &replaced) ||
        (replaced.handler == own->handler && replaced.flags == own->flags))
        return true;
    sys_action(signal, &replaced, NULL);
    return false;
}

NOINLINE void actions_settle(int signal) {
    struct sys_action own;
    if (is_guarded(signal) && !sys_action(signal, NULL, &own))
        replace(signal, &own);
}

/* siginterrupt and system change an action within libc, which may show in these two. */
bool actions_reveal(int signal, struct sys_action *action) {
    if (action->handler != stand_in && action->handler != pass_on)
        return false;
    struct sys_action own = programs[signal];
    if (action->handler == stand_in)
        own.handler = NULL; /* a vfork child's table is out of date */
    own.flags = (own.flags & ~SA_RESTART) | (action->flags & SA_RESTART);
    if (action->restorer && action->restorer != arch_signal_return && !own.restorer) {
        own.restorer = action->restorer;
        own.flags |= SYS_SA_RESTORER;
    }
    *action = own;
    return true;
}

static void give_back(uint64_t signals) {
    struct sys_action action;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if (signals & SIGNAL_BIT(signal) && !set_action(signal, NULL, &action) &&
            actions_reveal(signal, &action))
            set_action(signal, &action, NULL);
}

static void settle_each(uint64_t signals) {
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if (signals & SIGNAL_BIT(signal))
            actions_settle(signal);
}

static bool can_die_in_handler(void) {
    long pid = image->pid, any = (long)&pid;
    return sandbox_allows(__NR_rt_sigreturn, (long[6]){0}) &&
           sandbox_allows(__NR_rt_sigaction, (long[6]){SIGSEGV, any, 0, 8}) &&
           sandbox_allows(__NR_rt_sigaction, (long[6]){SIGTERM, any, 0, 8}) &&
           sandbox_allows(__NR_getpid, (long[6]){0}) && sandbox_allows(__NR_gettid, (long[6]){0}) &&
           sandbox_allows(__NR_tgkill, (long[6]){pid, pid, SIGTERM});
}

/* The kernel drops most signals to the first process of a pid namespace, unless it has a handler.
 */
static uint64_t possible_of(uint64_t signals) {
    return !signals || !can_die_in_handler() ? 0 : SYS(getpid) == 1 ? signals & REPEATING : signals;
}

void actions_review(void) {
    uint64_t before = PEEK(guarded), now = possible_of(PEEK(wanted));
    actions_hold(SIGTRAP, true);
    if (now != before) {
        if (!is_borrowed())
            POKE(guarded, now);
        give_back(before & ~now);
        settle_each(now & ~before);
    }
    actions_hold(SIGTRAP, false);
}

void actions_begin(struct signal_watchers new_watchers, bool only_crashes) {
    watchers = new_watchers;
    wanted = only_crashes ? CRASH_SIGNALS : FATAL;
    guarded = possible_of(wanted);
    /* After an exec nearly all are untouched, and to ask first would double the calls. */
    uint64_t mask = image->by_attach ? SYS_MASK_UNCHANGED : sys_block_signals();
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if (is_guarded(signal) &&
            (mask == SYS_MASK_UNCHANGED || !replace(signal, &(struct sys_action){0})))
            actions_settle(signal);
    sys_set_signal_mask(mask);
}

void actions_end(void) {
    POKE(wanted, fault_filter ? PEEK(wanted) & FAULTS : 0);
    actions_review();
}

void actions_filter_faults(bool (*filter)(const siginfo_t *, ucontext_t *)) {
    fault_filter = filter;
    settle_each(FAULTS);
}

void actions_mind_stack(size_t bytes) {
    if (bytes >= LEAST_STACK_BYTES || PEEK(has_tiny_stack))
        return;
    POKE(has_tiny_stack, true);
    actions_hold(SIGTRAP, true);
    give_back(PEEK(guarded) & ~FAULTS);
    settle_each(PEEK(guarded) & ~FAULTS);
    actions_hold(SIGTRAP, false);
}
