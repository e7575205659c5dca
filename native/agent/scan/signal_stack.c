/* The kernel tells a thread only of its own alternate signal stack, and the program often keeps no
 * other pointer to it. A copy in the thread's TLS is a root for just as long as the thread lives.
 */
#include <signal.h>

#include "elf/object.h"
#include "process/image.h"

static __thread void *volatile signal_stack __attribute__((tls_model("initial-exec")));

EXPORT int sigaltstack(const stack_t *wanted, stack_t *old) {
    stack_t now;
    int result = NEXT(sigaltstack)(wanted, old);
    bool is_borrowed = image->has_lent_memory && !image_is_mine(); /* by a vfork child */
    if (!result && wanted && !is_borrowed && !SYS(sigaltstack, NULL, &now))
        signal_stack = now.ss_sp;
    return result;
}
