#include "senders.h"

#include <pthread.h>
#include <unistd.h>

#include "death.h"
#include "elf/object.h"
#include "image/image.h"
#include "signals/actions.h"

#define HANDLER_PATIENCE_MS 100

/* A change of the mask lets the caller take a signal to the process, unless another thread has just
 * done so. One that blocks the signal, or waits for it, is taken to do so the next time too. */
static void await_own_signal(int signal) {
    static uint64_t survived;
    if (!actions_stand_in_for(signal) || PEEK(survived) & SIGNAL_BIT(signal) || SYS(getpid) == 1)
        return;
    uint64_t blocked = sys_block_signals();
    sys_set_signal_mask(blocked);
    for (int waited_ms = 0; !(blocked & SIGNAL_BIT(signal)) && !LOAD(image->dying_thread);) {
        if (++waited_ms > HANDLER_PATIENCE_MS) {
            POKE(survived, PEEK(survived) | SIGNAL_BIT(signal));
            break;
        }
        sys_sleep_us(1000);
    }
    death_await();
}

static int after_kill(int result, pid_t target, int signal) {
    if (!result && signal &&
        (target > 0 ? target == SYS(getpid) : !target || -target == SYS(getpgid, 0)))
        await_own_signal(signal);
    return result;
}

EXPORT int kill(pid_t target, int signal) {
    return after_kill(NEXT(kill)(target, signal), target, signal);
}

EXPORT int killpg(pid_t group, int signal) {
    return after_kill(NEXT(killpg)(group, signal), -group, signal);
}

EXPORT int sigqueue(pid_t target, int signal, const union sigval value) {
    return after_kill(NEXT(sigqueue)(target, signal, value), target, signal);
}

/* Mostly by a jump, since a handler that runs within the call may look at its stack. */
EXPORT int pthread_kill(pthread_t thread, int signal) {
    static void *cache;
    __typeof__(pthread_kill) *real = next_function_or_late(&cache, "pthread_kill");
    if (!real)
        return ENOSYS;
    if (!actions_stand_in_for(signal))
        return real(thread, signal);
    return after_kill(real(thread, signal), 0, signal);
}

long senders_by_syscall(long number, ...) {
    SYSCALL_ARGUMENTS(number, target, b, c, d, e);
    return after_kill(NEXT(syscall)(number, target, b, c, d, e), target,
                      number == __NR_kill ? b : c);
}
