/* A coroutine of 2 KiB above a guard page, which allocates and then keeps the agent busy. */
#include <forktail.h>
#include <time.h>
#include <ucontext.h>

#include "common.h"

static long busy_clocks;

APART void inner(void) {
    lose(1001);
    while (clock() < busy_clocks)
        for (int i = 0; i < 100; i++)
            FORKTAIL_EVENT(tiny, step, FT_I32(number, i));
}

APART void outer(void) {
    inner();
    use(NULL);
}

int main(int argc, char **argv) {
    size_t page = getpagesize();
    char *guard = map(2 * page);
    CHECK(mprotect(guard, page, PROT_NONE) == 0);
    busy_clocks = argc > 1 ? atol(argv[1]) * (CLOCKS_PER_SEC / 1000) : 0;
    ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = guard + page, .ss_size = 2048};
    away.uc_link = &home;
    makecontext(&away, outer, 0);
    swapcontext(&home, &away);
    munmap(guard, 2 * page);
    scrub();
    return 0;
}
