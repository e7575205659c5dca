/* What lies at the very top of a stack, or of the address space. */
#include <forktail.h>
#include <ucontext.h>

#include "heap/common.h"

#define STACK_BYTES 65536
#define BLOCKS 100

APART void end_in_free(void *block) {
    free(block);
}

APART void coroutine(void) {
    static ucontext_t home, away;
    char *stack = map(STACK_BYTES + 4096);
    CHECK(!mprotect(stack + STACK_BYTES, 4096, PROT_NONE) && !getcontext(&away));
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    away.uc_link = &home;
    makecontext(&away, (void (*)(void))end_in_free, 1, use(malloc(3000)));
    lose(102);
    CHECK(!swapcontext(&home, &away));
}

/* Run it without address randomisation. */
APART void pool(void) {
    static void *volatile kept[BLOCKS];
    _Alignas(16) char room[BLOCKS][16] = {0};
    CHECK((uintptr_t)room >= 0xfff00000);
    for (int i = 0; i < BLOCKS; i++) {
        kept[i] = room[i];
        FORKTAIL_ALLOC(kept[i], 13);
    }
    lose(102);
    scrub();
    exit(0);
}

int main(int argc, char **argv) {
    MODE(coroutine);
    MODE(pool);
    return 2;
}
