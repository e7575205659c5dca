/* Calls by which a program renames or sandboxes itself, and raw system calls that matter to us. */
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "arch/stubs.h"
#include "base/sandbox.h"
#include "elf/object.h"
#include "ending.h"
#include "forks.h"
#include "heap/memcheck/watchpoints.h"
#include "image/channel.h"
#include "image/image.h"
#include "lifecycle.h"
#include "questions.h"
#include "reaping.h"
#include "scan/signal_stack.h"
#include "senders.h"
#include "signals/actions.h"
#include "signals/setters.h"
#include "tracing/emit.h"
#include "world/memory.h"

int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);

/* Connects first, while that is still allowed. */
static struct sandbox_filter *before_filter(bool strict, long program) {
    sandbox_set_doubt(NULL); /* the filter that was expected comes through libc */
    image_begin();
    long pid = SYS(getpid);
    int vfork_child = pid > 0 && image->pid && pid != image->pid ? pid : 0;
    if (strict && vfork_child) /* it can neither exec nor call _exit */
        return NULL;
    if (strict)
        emit_lose_clock(); /* strict mode also forbids the CPU's counter */
    struct sandbox_filter *filter =
        strict ? sandbox_add_strict() : sandbox_add((const void *)program, vfork_child);
    actions_review();
    return filter;
}

static void after_filter(struct sandbox_filter *filter, bool installed) {
    if (!filter)
        return;
    sandbox_settle(filter, installed);
    if (!installed)
        actions_review();
    /* It stands unless a scan gets far enough to say more. */
    if (installed && image->connected && !filter->vfork_child)
        POKE(segment->scan_cause, CAUSE_SECCOMP);
}

static long control(long option, long a, long b, long c, long d) {
    struct sandbox_filter *filter =
        option == PR_SET_SECCOMP ? before_filter(a == SECCOMP_MODE_STRICT, b) : NULL;
    if (option == PR_SET_TSC && a == PR_TSC_SIGSEGV)
        emit_lose_clock();
    int result = NEXT(prctl)(option, a, b, c, d);
    after_filter(filter, result == 0);
    if (option == PR_SET_NAME && result == 0)
        lifecycle_renamed();
    if (option == PR_SET_NO_NEW_PRIVS && result == 0)
        questions_expect_filter();
    return result;
}

EXPORT int prctl(int option, ...) {
    va_list rest;
    va_start(rest, option);
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long);
    long d = va_arg(rest, long);
    va_end(rest);
    return control(option, a, b, c, d);
}

#if ARCH_HAS_TIME64_NAMES
EXPORT int __prctl_time64(int option, ...) __attribute__((alias("prctl"), nothrow, leaf));
#endif

EXPORT int pthread_setname_np(pthread_t thread, const char *name) {
    static void *cache;
    __typeof__(pthread_setname_np) *real = next_function_or_late(&cache, "pthread_setname_np");
    int error = real ? real(thread, name) : ENOSYS;
    if (!error)
        lifecycle_renamed();
    return error;
}

static long install_filter(long operation, long flags, long program) {
    bool installs = operation == SECCOMP_SET_MODE_STRICT || operation == SECCOMP_SET_MODE_FILTER;
    struct sandbox_filter *filter =
        installs ? before_filter(operation == SECCOMP_SET_MODE_STRICT, program) : NULL;
    long result = NEXT(syscall)(__NR_seccomp, operation, flags, program);
    after_filter(filter, result >= 0);
    return result;
}

static long wrapped_syscall(long number, ...) {
    SYSCALL_ARGUMENTS(number, a, b, c, d, e);
    switch (number) {
    case __NR_seccomp:
        return install_filter(a, b, c);
    case __NR_prctl:
        return control(a, b, c, d, e);
    case __NR_execve:
        return execve((const char *)a, (char *const *)b, (char *const *)c);
    default:
        return execveat(a, (const char *)b, (char *const *)c, (char *const *)d, e);
    }
}

void *route_syscall(const uintptr_t *arguments) {
    switch (arguments[0]) {
    case __NR_seccomp:
    case __NR_prctl:
    case __NR_execve:
    case __NR_execveat:
        return wrapped_syscall;
    case __NR_rt_sigaction:
        return setters_by_syscall;
    case __NR_rt_sigprocmask:
        watchpoints_forget_own();
        break;
    case __NR_kill:
    case __NR_tgkill:
        if (actions_stand_in_for(arguments[arguments[0] == __NR_kill ? 2 : 3]))
            return senders_by_syscall;
        break;
    case __NR_sigaltstack:
        return signal_stack_by_syscall;
    case __NR_userfaultfd:
        POKE(memory_may_stall, true);
        break;
    case __NR_exit_group:
        ending_now(arguments[1]);
        break;
    case __NR_exit:
        ending_of_thread(arguments[1]);
        break;
    case __NR_wait4:
    case __NR_waitid:
        return reaping_by_syscall;
#ifdef __NR_fork
    case __NR_fork:
#endif
    case __NR_clone:
    case NR_CLONE3:
        return forks_route_syscall(arguments);
    }
    return NEXT(syscall);
}
