/* Handlers of the agent's for signals that end the process, which the program cannot see through
 * libc.
 *
 * One stands in only for the default action. So a handler of the program's is called by the kernel
 * as ever, and a runtime that lives on SIGSEGV pays nothing. What the program is to be told of a
 * stand-in is all in the kernel's own record: its mask is the program's, and which of several
 * equal functions it is says what was added to its flags. So nothing can be out of date, under
 * threads or in a vfork child.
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

/* Puts the program's own actions back. Call with the other threads stopped. */
void actions_end(void);

/* From now on `filter` sees each SIGSEGV and SIGBUS before the program does, and returns true if it
 * has dealt with it. Call at the start. */
void actions_filter_faults(bool (*filter)(const siginfo_t *info, ucontext_t *context));

/* The kernel drops most signals to the first process of a pid namespace, unless it has a handler.
 * Call in a fork child. */
void actions_after_fork(void);

/* Call before the kernel gets a seccomp filter that the agent has a copy of. If a stand-in could
 * no longer end the process with its own signal, they all go. */
void actions_before_filter(bool is_vfork_child);

/* Raises the signal again, with its default action. It waits until the handler that has `context`
 * returns, so a core has the registers and the siginfo that it would have had. */
void actions_die_on_return(const siginfo_t *info, ucontext_t *context);

/* Whether the signal would now reach a stand-in. */
bool actions_stand_in_for(int signal);

/* For libc's `syscall`. */
long actions_by_syscall(long number, ...);

static inline struct registers arch_context_registers(const ucontext_t *context) {
    struct user_regs_struct saved = arch_context_saved(context, false);
    return arch_stopped_registers(&saved);
}
