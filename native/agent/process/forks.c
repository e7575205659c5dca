#include "forks.h"

#include <pty.h>
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "arch/stubs.h"
#include "elf/object.h"
#include "ending.h"
#include "exec.h"
#include "heap/memcheck/watchpoints.h"
#include "image/channel.h"
#include "image/clock.h"
#include "image/image.h"
#include "lifecycle.h"
#include "reaping.h"
#include "signals/actions.h"
#include "tracing/emit.h"

pid_t _Fork(void);

struct birth {
    bool is_heard;
    uint64_t time_ns;
};

static struct birth before_fork(void) {
    bool is_heard = image_can_tell();
    image->has_forked = true;
    watchpoints_before_fork();
    return (struct birth){is_heard, clock_stamp()};
}

static pid_t after_fork(struct birth birth, pid_t child) {
    watchpoints_after_fork(!child);
    if (child > 0 && birth.is_heard)
        channel_post(NOTICE_CHILD, child, image->pid, birth.time_ns, NULL, NULL);
    return child;
}

EXPORT pid_t fork(void) {
    exec_prepare();
    struct birth birth = before_fork();
    return after_fork(birth, NEXT(fork)());
}

/* Before glibc 2.34 no program refers to it. */
EXPORT pid_t _Fork(void) {
    struct birth birth = before_fork();
    pid_t child = NEXT(_Fork)();
    if (!child)
        lifecycle_after_fork();
    return after_fork(birth, child);
}

EXPORT pid_t forkpty(int *master, char *name, const struct termios *settings,
                     const struct winsize *size) {
    static void *cache;
    __typeof__(forkpty) *real = next_function_or_late(&cache, "forkpty");
    if (!real) {
        errno = ENOSYS;
        return -1;
    }
    struct birth birth = before_fork();
    return after_fork(birth, real(master, name, settings, size));
}

void *route_vfork(const uintptr_t *arguments) {
    (void)arguments;
    image_begin();
    image->has_lent_memory = true;
    reaping_before_vfork();
    emit_before_vfork();
    return NEXT(vfork);
}

struct start {
    int (*function)(void *);
    void *argument;
    int flags;
};

/* When the function returns, libc ends the child by a system call of its own. */
static int run_child(void *given) {
    struct start start = *(struct start *)given;
    if (!image_is_wiped_by_kernel && !(start.flags & CLONE_VM))
        lifecycle_after_fork();
    else if (start.flags & CLONE_NEWPID && !(start.flags & CLONE_VM))
        actions_review();
    int code = start.function(start.argument);
    if (!(start.flags & CLONE_SETTLS)) /* the agent's thread-local storage is not there */
        ending_of_thread(code);
    return code;
}

static int wrapped_clone(int (*function)(void *), void *stack, int flags, void *argument, ...) {
    va_list rest;
    va_start(rest, argument);
    void *parent_tid = va_arg(rest, void *), *tls = va_arg(rest, void *);
    void *child_tid = va_arg(rest, void *);
    va_end(rest);
    struct start in_frame, *start = &in_frame;
    /* A child that runs beside its parent, in the same memory, cannot count on this frame. */
    if (flags & CLONE_VM && !(flags & CLONE_VFORK))
        stack = start = (struct start *)(((uintptr_t)stack - sizeof *start) & -16ul);
    *start = (struct start){function, argument, flags};
    struct birth birth = before_fork();
    return after_fork(birth,
                      NEXT(clone)(run_child, stack, flags, start, parent_tid, tls, child_tid));
}

void *route_clone(const uintptr_t *arguments) {
    uintptr_t flags = arguments[2];
    image_begin();
    image->has_forked = true;
    image->has_lent_memory |= (flags & CLONE_VM) != 0;
    bool is_process = arguments[0] && arguments[1] && !(flags & CLONE_THREAD);
    return is_process ? (void *)wrapped_clone : (void *)NEXT(clone);
}

static long wrapped_syscall(long number, ...) {
    SYSCALL_ARGUMENTS(number, a, b, c, d, e);
    struct birth birth = before_fork();
    long child = NEXT(syscall)(number, a, b, c, d, e);
    if (!child && !image_is_wiped_by_kernel)
        lifecycle_after_fork();
    else if (!child)
        actions_review();
    return after_fork(birth, child);
}

/* A child on a stack of its own, or on its parent's very own, could not return through us. */
static bool returns_twice(const uintptr_t *arguments) {
    enum { FLAGS, STACK = 5 }; /* in a struct clone_args */
    const uint64_t *words = (const uint64_t *)arguments[1];
    if (arguments[0] == NR_CLONE3)
        return sys_readable((uintptr_t)words) && sys_readable((uintptr_t)(words + STACK)) &&
               !(words[FLAGS] & CLONE_VM || words[STACK]);
    return arguments[0] != __NR_clone || !(arguments[1] & CLONE_VM || arguments[2]);
}

void *forks_route_syscall(const uintptr_t *arguments) {
    image_begin();
    image->has_forked = true;
    return returns_twice(arguments) ? wrapped_syscall : NEXT(syscall);
}
