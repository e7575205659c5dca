#include "libc.h"

#if !LIBC_IS_MUSL
#include <stdio.h>
#include <stdlib.h>

#include "elf/object.h"

/* The loader's note of where argc is. It is good before libc has set `environ`. */
extern void *__libc_stack_end;

/* With no library named, their handlers stay when destructors run. */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *library);
extern int __cxa_at_quick_exit(void (*handler)(void), void *library);

const struct r_debug *libc_loader_state(void) {
    return &_r_debug;
}

uintptr_t *libc_first_stack_word(void) {
    return __libc_stack_end;
}

void libc_watch_forks(void (*before)(void), void (*in_child)(void)) {
    __register_atfork(before, NULL, in_child, NULL);
}

bool libc_watch_exit(void (*handler)(int status, void *unused)) {
    return NEXT(on_exit)(handler, NULL) == 0;
}

void libc_watch_quick_exit(void (*handler)(void)) {
    NEXT(__cxa_at_quick_exit)(handler, NULL);
}

/* Despite its name, it is exit's own routine. */
void libc_flush_at_exit(void) {
    NEXT(fcloseall)();
}
#endif
