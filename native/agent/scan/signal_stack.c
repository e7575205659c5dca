/* The kernel tells a thread only of its own alternate signal stack, and the program often keeps no
 * other pointer to it. A copy in the thread's TLS is a root for just as long as the thread lives.
 */
#include "signal_stack.h"

#include <signal.h>

#include "base/startup.h"
#include "elf/object.h"
#include "image/image.h"

bool signal_stack_is_nested;

static __thread void *volatile signal_stack __attribute__((tls_model("initial-exec")));

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old) {
    stack_t now;
    int result = NEXT(sigaltstack)(wanted, old);
    bool is_borrowed = image->has_lent_memory && !image_is_mine(); /* by a vfork child */
    if (!result && wanted && !is_borrowed && !SYS(sigaltstack, NULL, &now)) {
        signal_stack = now.ss_sp;
        uintptr_t here = (uintptr_t)&now, pointer = arch_thread_pointer();
        uintptr_t top = pointer == startup.main_thread ? startup.stack_top : pointer;
        if (range_has((struct range){here, MAX(here, top)}, (uintptr_t)now.ss_sp))
            POKE(signal_stack_is_nested, true);
    }
    return result;
}
