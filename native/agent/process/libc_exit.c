#include "libc_exit.h"

#include <stdio.h>
#include <stdlib.h>

#include "elf/object.h"

#if LIBC_IS_MUSL
bool libc_watch_exit(void (*handler)(int status, void *unused)) {
    (void)handler;
    return false;
}

void libc_watch_quick_exit(void (*handler)(void)) {
    at_quick_exit(handler);
}

void libc_flush_at_exit(void) {
    fflush(NULL);
}
#else
/* With no library named, its handler stays when destructors run. */
extern int __cxa_at_quick_exit(void (*handler)(void), void *library);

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
