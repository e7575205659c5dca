#include "masks.h"

#include "base/sys.h"
#include "elf/rebind.h"
#include "watchpoints.h"

/* It is in the first word of a set, whatever the size of a word. */
#define FAULT_BIT (1ul << (SIGSEGV - 1))

typedef int mask_function(int how, const sigset_t *set, sigset_t *old);

static mask_function *real_sigprocmask, *real_pthread_sigmask;
static __thread bool has_blocked __attribute__((tls_model("initial-exec")));

static int change_mask(mask_function *real, int how, const sigset_t *set, sigset_t *old) {
    sigset_t allowed;
    bool is_named = set && *(const unsigned long *)set & FAULT_BIT, was_blocked = has_blocked;
    if (set && how != SIG_UNBLOCK && *(const unsigned long *)set & SIGNAL_BIT(SIGTRAP))
        watchpoints_forget_own();
    if (is_named && how != SIG_UNBLOCK) {
        allowed = *set;
        *(unsigned long *)&allowed &= ~FAULT_BIT;
        set = &allowed;
    }
    int result = real(how, set, old);
    if (!result && set && (is_named || how == SIG_SETMASK))
        has_blocked = is_named && how != SIG_UNBLOCK;
    if (!result && old && was_blocked)
        *(unsigned long *)old |= FAULT_BIT;
    return result;
}

static int hook_sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    return change_mask(real_sigprocmask, how, set, old);
}

static int hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    return change_mask(real_pthread_sigmask, how, set, old);
}

static void hook(const char *name, mask_function *function, mask_function **real) {
    struct definition definition = definition_after_agent(name);
    struct rebinding rebinding = {name, function, definition, definition_address(definition)};
    if ((*real = rebinding.real) && rebind_symbols(&rebinding, 1))
        rebind_references(&rebinding, 1);
}

void masks_begin(void) {
    hook("sigprocmask", hook_sigprocmask, &real_sigprocmask);
    hook("pthread_sigmask", hook_pthread_sigmask, &real_pthread_sigmask);
}
