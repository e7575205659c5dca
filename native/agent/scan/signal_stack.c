/* The kernel tells a thread only of its own alternate signal stack, and the program often keeps no
 * other pointer to it. A copy in the thread's TLS is a root for just as long as the thread lives.
 */
#include "signal_stack.h"

#include <signal.h>
#include <unistd.h>

#include "base/startup.h"
#include "elf/object.h"
#include "heap/memcheck/watchpoints.h"
#include "image/image.h"
#include "signals/actions.h"
#include "signals/spare_stacks.h"

bool signal_stack_is_nested;

static __thread void *volatile signal_stack __attribute__((tls_model("initial-exec")));

static void after_call(bool is_set, stack_t *old) {
    stack_t now;
    bool is_borrowed = image->has_lent_memory && !image_is_mine(); /* by a vfork child */
    is_set = is_set && !is_borrowed && !SYS(sigaltstack, NULL, &now);
    spare_stacks_hide(is_set ? &now : NULL, old);
    if (is_set) {
        watchpoints_forget_own();
        signal_stack = now.ss_sp;
        actions_mind_stack(now.ss_sp ? now.ss_size : SIZE_MAX);
        uintptr_t here = (uintptr_t)&now, pointer = arch_thread_pointer();
        uintptr_t top = pointer == startup.main_thread ? startup.stack_top : pointer;
        if (range_has((struct range){here, MAX(here, top)}, (uintptr_t)now.ss_sp))
            POKE(signal_stack_is_nested, true);
    }
}

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old) {
    int result = NEXT(sigaltstack)(wanted, old);
    if (!result)
        after_call(wanted, old);
    return result;
}

long signal_stack_by_syscall(long number, ...) {
    SYSCALL_ARGUMENTS(number, wanted, old, c, d, e);
    long result = NEXT(syscall)(number, wanted, old, c, d, e);
    if (!result)
        after_call(wanted, (stack_t *)old);
    return result;
}
