/* Handlers of the agent's for signals that end the process.
 *
 * One stands in only for the default action. So a handler of the program's is called by the kernel
 * as ever, and a runtime that lives on SIGSEGV pays nothing. The program sets its action first, and
 * the agent then takes note of it and puts its own in that place.
 *
 * All are safe in a signal handler, after fork and under threads, unless they say otherwise. */
#pragma once

#include "base/sys.h"
#include "context.h"

#define CRASH_SIGNALS                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

struct signal_watchers {
    /* The process dies when this returns. Signals are blocked, and little stack may be left. */
    void (*before_death)(const siginfo_t *info, ucontext_t *context);
    /* A handler of the program's is about to get SIGABRT. If it returns, abort will end the process
     * in a way that no hook sees. */
    void (*before_abort_handler)(void);
};

/* Call at the start, or with the other threads stopped. `only_crashes` leaves the other fatal
 * signals alone. */
void actions_begin(struct signal_watchers watchers, bool only_crashes);

/* Puts the program's own actions back for good, except those that a filter needs. */
void actions_end(void);

/* From now on `filter` sees each SIGSEGV and SIGBUS before the program does, and returns true if it
 * has dealt with it. Call at the start. */
void actions_filter_faults(bool (*filter)(const siginfo_t *info, ucontext_t *context));

#ifdef ARCH_HAS_WATCHPOINTS
/* The same for each SIGTRAP before the program's action. `hold` is called with true before that
 * signal's action changes or a seccomp filter comes, and with false afterwards. Call at the start.
 */
void actions_filter_traps(bool (*filter)(const siginfo_t *info, ucontext_t *context),
                          void (*hold)(bool));

/* For the hooks. Call with true before the program sets an action, and with false once settled. */
void actions_hold(int signal, bool is_held);
#else
#define actions_hold(signal, is_held) ((void)0)
#endif

/* Call in a fork child, before the kernel gets a seccomp filter that the agent has a copy of, and
 * after it has refused one. A stand-in must be able to end the process with its own signal. */
void actions_review(void);

/* Call with the size of each signal stack that the program sets. */
void actions_mind_stack(size_t bytes);

/* Raises the signal again, with its default action. It waits until the handler that has `context`
 * returns, so a core has the registers and the siginfo that it would have had. */
void actions_die_on_return(const siginfo_t *info, ucontext_t *context);

/* Whether the signal would now reach a stand-in. */
bool actions_stand_in_for(int signal);

/* For the hooks. Call after the program has set an action. */
void actions_settle(int signal);

/* Turns what the kernel had into what the program set, and returns whether they differ. Call before
 * actions_settle. */
bool actions_reveal(int signal, struct sys_action *action);

static inline struct registers arch_context_registers(const ucontext_t *context) {
    struct user_regs_struct saved = arch_context_saved(context, false);
    return arch_stopped_registers(&saved);
}
