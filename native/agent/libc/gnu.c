#include "libc.h"

#if !LIBC_IS_MUSL
/* The loader's note of where argc is. It is good before libc has set `environ`. */
extern void *__libc_stack_end;

/* With no library named, its handlers stay when destructors run. */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *library);

const struct r_debug *libc_loader_state(void) {
    return &_r_debug;
}

uintptr_t *libc_first_stack_word(void) {
    return __libc_stack_end;
}

void libc_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    __register_atfork(before, in_parent, in_child, NULL);
}
#endif
