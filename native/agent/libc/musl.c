#include "libc.h"

#if LIBC_IS_MUSL
#include <pthread.h>
#include <unistd.h>

extern const struct r_debug *_dl_debug_addr;

const struct r_debug *libc_loader_state(void) {
    return _dl_debug_addr;
}

/* A constructor that runs before ours may change the environment, but it cannot move it without a
 * call to malloc, which starts the agent. Below it are argv and its length. */
uintptr_t *libc_first_stack_word(void) {
    uintptr_t *word = (uintptr_t *)environ;
    if (!word || word[-1])
        return NULL;
    word -= 2;
    for (uintptr_t count = 0; *word != count; count++)
        word--;
    return word;
}

void libc_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}
#endif
