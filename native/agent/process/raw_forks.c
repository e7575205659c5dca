#include "raw_forks.h"

#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "elf/object.h"
#include "image.h"

struct start {
    int (*function)(void *);
    void *argument;
};

static int begin_child(void *in_parents_frame) {
    struct start start = *(struct start *)in_parents_frame;
    image_after_fork();
    return start.function(start.argument);
}

static int wrapped_clone(int (*function)(void *), void *stack, int flags, void *argument, ...) {
    va_list rest;
    va_start(rest, argument);
    void *parent_tid = va_arg(rest, void *), *tls = va_arg(rest, void *);
    void *child_tid = va_arg(rest, void *);
    va_end(rest);
    return NEXT(clone)(begin_child, stack, flags, &(struct start){function, argument}, parent_tid,
                       tls, child_tid);
}

void *raw_fork_for_clone(const uintptr_t *arguments) {
    return image_is_wiped_by_kernel || !arguments[0] || arguments[2] & CLONE_VM ? NULL
                                                                                : wrapped_clone;
}

static long wrapped_syscall(long number, ...) {
    va_list rest;
    va_start(rest, number);
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long);
    long d = va_arg(rest, long), e = va_arg(rest, long);
    va_end(rest);
    long child = NEXT(syscall)(number, a, b, c, d, e);
    if (!child)
        image_after_fork();
    return child;
}

/* A child on a stack of its own could not return through us. */
void *raw_fork_for_syscall(const uintptr_t *arguments) {
    bool is_plain = arguments[0] != __NR_clone || !(arguments[1] & CLONE_VM || arguments[2]);
    return !image_is_wiped_by_kernel && is_plain ? wrapped_syscall : NULL;
}
