#include "actions.h"

#include <unistd.h>

#include "arch/stubs.h"
#include "base/sandbox.h"
#include "base/text.h"
#include "elf/object.h"
#include "image/image.h"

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

/* What the agent has added to the program's action. A restorer of its own speaks for itself. */
enum { ADDED_SIGINFO = 1, ADDED_ONSTACK = 2, ADDED_MASK = 4, ADDITIONS = 8 };

static struct signal_watchers watchers;
static uint64_t guarded;
static bool (*fault_filter)(const siginfo_t *, ucontext_t *);
/* The program's handlers that the kernel reaches through pass_on. */
static sys_handler *wrapped[LAST_SIGNAL + 1];

static void stand_in(int signal, siginfo_t *info, void *context);
static void settle(int signal);

#define EACH_ADDITION(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define X(added)                                                               \
    static void stand_in_##added(int signal, siginfo_t *info, void *context) { \
        stand_in(signal, info, context);                                       \
    }
EACH_ADDITION(X)
#undef X
#define X(added) stand_in_##added,
static sys_handler *const stand_ins[ADDITIONS] = {EACH_ADDITION(X)};
#undef X

/* Returns -1 if it is no stand-in. */
static int additions_of(const void *handler) {
    int added = ADDITIONS - 1;
    while (added >= 0 && (const void *)stand_ins[added] != handler)
        added--;
    return added;
}

static bool is_guarded(int signal) {
    return signal > 0 && signal <= LAST_SIGNAL && PEEK(guarded) & SIGNAL_BIT(signal);
}

static bool is_filtered(int signal) {
    return fault_filter && FAULTS & SIGNAL_BIT(signal);
}

bool actions_stand_in_for(int signal) {
    struct sys_action action;
    return is_guarded(signal) && !sys_action(signal, NULL, &action) &&
           additions_of(action.handler) >= 0;
}

/* It asks no filter: one that the agent knows allows this, and there is no other way on. */
void actions_die_on_return(const siginfo_t *info, ucontext_t *context) {
    int signal = info->si_signo;
    struct sys_action action = {0};
    arch_syscall(__NR_rt_sigaction, signal, (long)&action, 0, sizeof action.mask, 0, 0);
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
           action.handler && additions_of(action.handler) < 0;
}

static NOINLINE void stand_in(int signal, siginfo_t *info, void *context) {
    bool is_fault = info && REPEATING & SIGNAL_BIT(signal) && info->si_code > 0;
    if (is_fault && is_filtered(signal) && fault_filter(info, context)) {
        settle(signal);
        return;
    }
    /* Code that bypasses libc may take this for an earlier handler, and pass its signals on. It
     * would not have passed them to the default action, unless it could not go on. */
    if (!info || !context || (!is_fault && is_chained(signal, __builtin_return_address(0))))
        return;
    sys_block_signals();
    if (!is_fault && SYS(getpid) == 1)
        return;
    if (watchers.before_death)
        watchers.before_death(info, context);
    actions_die_on_return(info, context);
}

/* SA_RESETHAND has taken it away, but has left the flags. */
static NOINLINE void put_back(int signal, sys_handler *handler) {
    struct sys_action action;
    if (!sys_action(signal, NULL, &action) && !action.handler) {
        action.handler = handler;
        sys_action(signal, &action, NULL);
    }
}

/* Returns the handler to go on to, or NULL. */
static NOINLINE sys_handler *before_handler(int signal, siginfo_t *info, void *context,
                                            sys_handler *self) {
    sys_handler *handler = LOAD(wrapped[signal]);
    if (is_filtered(signal) && info->si_code > 0 && fault_filter(info, context)) {
        put_back(signal, self);
        return NULL;
    }
    settle(signal); /* after SA_RESETHAND */
    if (signal == SIGABRT && watchers.before_abort_handler)
        watchers.before_abort_handler();
    return handler;
}

/* By a jump, so that the program's handler has the same stack as without it. */
#define PASS_ON(name)                                                       \
    static void name(int signal, siginfo_t *info, void *context) {          \
        sys_handler *handler = before_handler(signal, info, context, name); \
        if (handler)                                                        \
            handler(signal, info, context);                                 \
    }
PASS_ON(pass_on)
PASS_ON(pass_on_with_siginfo_added)

static bool passes_on(const void *handler) {
    return handler == pass_on || handler == pass_on_with_siginfo_added;
}

/* What the agent needs of an action, whether it is in libc's form or the kernel's. */
struct gist {
    sys_handler *handler;
    unsigned long flags;
};

static unsigned long added_flags(int added) {
    return (added & ADDED_SIGINFO ? SA_SIGINFO : 0) | (added & ADDED_ONSTACK ? SA_ONSTACK : 0);
}

/* What to give the kernel for an action of the program's. `added` is what the caller adds. */
static struct gist disguise(int signal, struct gist own, int added) {
    if (!own.handler) {
        added |= (own.flags & SA_SIGINFO ? 0 : ADDED_SIGINFO) |
                 (own.flags & SA_ONSTACK ? 0 : ADDED_ONSTACK);
        return (struct gist){stand_ins[added], own.flags | added_flags(added)};
    }
    bool is_needed = own.flags & SA_RESETHAND || signal == SIGABRT || is_filtered(signal);
    if (!is_needed || (void *)own.handler == (void *)SIG_IGN || additions_of(own.handler) >= 0 ||
        passes_on(own.handler) || (image->has_lent_memory && image->pid && !image_is_mine()))
        return own;
    STORE(wrapped[signal], own.handler);
    if (is_filtered(signal) && !(own.flags & SA_SIGINFO))
        return (struct gist){pass_on_with_siginfo_added, own.flags | SA_SIGINFO};
    return (struct gist){pass_on, own.flags};
}

/* The reverse. `behind` is what `wrapped` had at the time. Returns what else had been added. */
static int reveal(struct gist *gist, sys_handler *behind) {
    int added = additions_of(gist->handler);
    if (added >= 0)
        *gist = (struct gist){NULL, gist->flags & ~added_flags(added)};
    else if (gist->handler == pass_on)
        gist->handler = behind;
    else if (gist->handler == pass_on_with_siginfo_added)
        *gist = (struct gist){behind, gist->flags & ~SA_SIGINFO};
    return MAX(added, 0);
}

static void reveal_kernels(struct sys_action *action, sys_handler *behind) {
    struct gist gist = {action->handler, action->flags};
    int added = reveal(&gist, behind);
    action->handler = gist.handler;
    action->flags = gist.flags;
    if (action->restorer == arch_signal_return) {
        action->restorer = NULL;
        action->flags &= ~SYS_SA_RESTORER;
    }
    if (added & ADDED_MASK)
        action->mask[0] = action->mask[1] = 0;
}

/* Returns false if the kernel had another action than `own`, which it then keeps. */
static bool replace(int signal, const struct sys_action *own) {
    bool is_untouched = !(own->flags | own->mask[0] | own->mask[1]);
    struct gist gist =
        disguise(signal, (struct gist){own->handler, own->flags}, is_untouched ? ADDED_MASK : 0);
    if (gist.handler == own->handler)
        return true;
    struct sys_action action = *own, replaced;
    action.handler = gist.handler;
    action.flags = gist.flags;
    if (!own->handler && !(own->flags & SYS_SA_RESTORER)) {
        action.restorer = arch_signal_return;
        action.flags |= SYS_SA_RESTORER;
    }
    if (!own->handler && is_untouched)
        action.mask[0] = action.mask[1] = ~0u;
    if (sys_action(signal, &action, &replaced) ||
        (replaced.handler == own->handler && replaced.flags == own->flags))
        return true;
    sys_action(signal, &replaced, NULL);
    return false;
}

/* Disguises the action that the kernel has now. */
static NOINLINE void settle(int signal) {
    struct sys_action own;
    if (is_guarded(signal) && !sys_action(signal, NULL, &own))
        replace(signal, &own);
}

static void give_back(uint64_t signals) {
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct sys_action action;
        /* A filter that is about to come has not been installed yet. */
        if (!(signals & SIGNAL_BIT(signal)) ||
            arch_syscall(__NR_rt_sigaction, signal, 0, (long)&action, sizeof action.mask, 0, 0))
            continue;
        sys_handler *before = action.handler;
        reveal_kernels(&action, wrapped[signal]);
        if (action.handler != before)
            arch_syscall(__NR_rt_sigaction, signal, (long)&action, 0, sizeof action.mask, 0, 0);
    }
}

static void keep_only(uint64_t signals) {
    uint64_t before = PEEK(guarded);
    POKE(guarded, before & signals);
    give_back(before & ~signals);
}

static bool can_die_in_handler(void) {
    long pid = image->pid, any = (long)&pid;
    return sandbox_allows(__NR_rt_sigreturn, (long[6]){0}) &&
           sandbox_allows(__NR_rt_sigaction, (long[6]){SIGSEGV, any, 0, 8}) &&
           sandbox_allows(__NR_rt_sigaction, (long[6]){SIGTERM, any, 0, 8}) &&
           sandbox_allows(__NR_getpid, (long[6]){0}) && sandbox_allows(__NR_gettid, (long[6]){0}) &&
           sandbox_allows(__NR_tgkill, (long[6]){pid, pid, SIGTERM});
}

void actions_begin(struct signal_watchers new_watchers, bool only_crashes) {
    if (!can_die_in_handler())
        return;
    watchers = new_watchers;
    guarded = SYS(getpid) == 1 ? REPEATING : only_crashes ? CRASH_SIGNALS : FATAL;
    /* After an exec nearly all are untouched, and to ask first would double the calls. */
    uint64_t mask = image->by_attach ? SYS_MASK_UNCHANGED : sys_block_signals();
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if (is_guarded(signal) &&
            (mask == SYS_MASK_UNCHANGED || !replace(signal, &(struct sys_action){0})))
            settle(signal);
    sys_set_signal_mask(mask);
}

void actions_end(void) {
    keep_only(0);
}

void actions_filter_faults(bool (*filter)(const siginfo_t *, ucontext_t *)) {
    fault_filter = filter;
    settle(SIGSEGV);
    settle(SIGBUS);
}

void actions_after_fork(void) {
    if (PEEK(guarded) && SYS(getpid) == 1)
        keep_only(REPEATING);
}

void actions_before_filter(bool is_vfork_child) {
    if (!PEEK(guarded) || can_die_in_handler())
        return;
    if (is_vfork_child)
        give_back(PEEK(guarded));
    else
        keep_only(0);
}

/* The hooks. */

static sys_handler *behind_of(int signal) {
    return signal > 0 && signal <= LAST_SIGNAL ? LOAD(wrapped[signal]) : NULL;
}

EXPORT int sigaction(int signal, const struct sigaction *wanted, struct sigaction *old) {
    sys_handler *behind = behind_of(signal);
    struct sigaction copy;
    if (wanted && is_guarded(signal)) {
        struct gist own = {wanted->sa_sigaction, (unsigned)wanted->sa_flags};
        struct gist gist = disguise(signal, own, 0);
        copy = *wanted;
        copy.sa_sigaction = gist.handler;
        copy.sa_flags = gist.flags;
        wanted = &copy;
    }
    int result = NEXT(sigaction)(signal, wanted, old);
    if (result || !old)
        return result;
    struct gist gist = {old->sa_sigaction, (unsigned)old->sa_flags};
    int added = reveal(&gist, behind);
    old->sa_sigaction = gist.handler;
    old->sa_flags = gist.flags;
    /* musl does not tell the restorer, and gives every action one. */
    if (LIBC_IS_MUSL ? added & ADDED_MASK : old->sa_restorer == arch_signal_return) {
        old->sa_restorer = NULL;
        old->sa_flags &= ~SYS_SA_RESTORER;
    }
    if (added & ADDED_MASK)
        memset(&old->sa_mask, 0, sizeof(uint64_t));
    return 0;
}

typedef void plain_handler(int);

static plain_handler *set_handler(void **cache, const char *name, int signal,
                                  plain_handler *handler) {
    plain_handler *(*real)(int, plain_handler *) = next_function(cache, name);
    sys_handler *behind = behind_of(signal);
    struct gist old = {(sys_handler *)(void *)real(signal, handler), 0};
    settle(signal);
    reveal(&old, behind);
    return (plain_handler *)(void *)old.handler;
}

/* Under other names here, since the headers may redirect one to another. */
#define SETTER(name)                                                        \
    EXPORT plain_handler *hook_##name(int, plain_handler *) __asm__(#name); \
    plain_handler *hook_##name(int signal, plain_handler *handler) {        \
        static void *cache;                                                 \
        return set_handler(&cache, #name, signal, handler);                 \
    }
SETTER(signal)
SETTER(bsd_signal)
SETTER(sigset)
SETTER(__sysv_signal)
#if !LIBC_IS_MUSL
SETTER(ssignal)
SETTER(sysv_signal)
EXPORT int __sigaction(int, const struct sigaction *, struct sigaction *)
    __attribute__((alias("sigaction"), nothrow, leaf));
#endif

long actions_by_syscall(long number, ...) {
    SYSCALL_ARGUMENTS(number, signal, wanted, old, size, unused);
    sys_handler *behind = behind_of(signal);
    long result = NEXT(syscall)(number, signal, wanted, old, size, unused);
    if (!result && wanted)
        settle(signal);
    if (!result && old)
        reveal_kernels((struct sys_action *)old, behind);
    return result;
}
