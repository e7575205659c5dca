#include "setters.h"

#include <unistd.h>

#include "actions.h"
#include "base/text.h"
#include "elf/rebind.h"

#if LIBC_IS_MUSL
#define SETTERS(X) X(signal) X(bsd_signal) X(sigset) X(__sysv_signal)
#else
#define SETTERS(X) X(signal) X(bsd_signal) X(sigset) X(__sysv_signal) X(sysv_signal) X(ssignal)
#endif

typedef void plain_handler(int);

static void *real_sigaction;

EXPORT int sigaction(int signal, const struct sigaction *wanted, struct sigaction *old) {
    __typeof__(sigaction) *real = next_function(&real_sigaction, "sigaction");
    actions_hold(wanted ? signal : 0, true);
    int result = real(signal, wanted, old);
    if (!result && old) { /* musl does not tell the restorer */
        struct sys_action action = {old->sa_sigaction,
                                    (unsigned)old->sa_flags,
                                    LIBC_IS_MUSL ? NULL : old->sa_restorer,
                                    {0}};
        if (actions_reveal(signal, &action)) {
            old->sa_sigaction = action.handler;
            old->sa_flags = action.flags;
            old->sa_restorer = LIBC_IS_MUSL ? old->sa_restorer : action.restorer;
            memcpy(&old->sa_mask, action.mask, sizeof action.mask);
        }
    }
    if (!result && wanted)
        actions_settle(signal);
    actions_hold(wanted ? signal : 0, false);
    return result;
}

#if !LIBC_IS_MUSL
EXPORT int __sigaction(int, const struct sigaction *, struct sigaction *)
    __attribute__((alias("sigaction"), nothrow, leaf));
#endif

static plain_handler *set_handler(plain_handler *(*real)(int, plain_handler *), int signal,
                                  plain_handler *handler) {
    actions_hold(signal, true);
    struct sys_action old = {.handler = (sys_handler *)(void *)real(signal, handler)};
    actions_reveal(signal, &old);
    actions_settle(signal);
    actions_hold(signal, false);
    return (plain_handler *)(void *)old.handler;
}

/* Under other names here, since the headers may redirect one to another. */
#define X(name)                                                                  \
    static void *real_##name;                                                    \
    EXPORT plain_handler *hook_##name(int, plain_handler *) __asm__(#name);      \
    plain_handler *hook_##name(int signal, plain_handler *handler) {             \
        return set_handler(next_function(&real_##name, #name), signal, handler); \
    }
SETTERS(X)
#undef X

long setters_by_syscall(long number, ...) {
    SYSCALL_ARGUMENTS(number, signal, wanted, old, size, unused);
    actions_hold(wanted ? signal : 0, true);
    long result = NEXT(syscall)(number, signal, wanted, old, size, unused);
    if (!result && old)
        actions_reveal(signal, (struct sys_action *)old);
    if (!result && wanted)
        actions_settle(signal);
    actions_hold(wanted ? signal : 0, false);
    return result;
}

/* Each hook has its function first, since the symbols will no longer say. */
bool setters_rebind_definitions(void) {
    static struct lock lock;
    static bool is_done;
    if (LOAD(is_done) || agent_came_late || !lock_take(&lock, SECOND_NS))
        return LOAD(is_done) || agent_came_late;
#define REBINDING(name, hook) \
    {#name, hook, definition_after_agent(#name), next_function(&real_##name, #name)},
#define X(name) REBINDING(name, hook_##name)
    struct rebinding list[] = {REBINDING(sigaction, sigaction) SETTERS(X)};
#undef X
    if (!is_done)
        STORE(is_done, rebind_symbols(list, COUNT_OF(list)));
    lock_release(&lock);
    return is_done;
}
