/* A coroutine of 2 KiB above a guard page, which allocates. Given a path and passer.c, it prints
 * its pid and the bounds of its stack, awaits a byte of input, and keeps the agent busy until that
 * file exists. */
#include <dlfcn.h>
#include <forktail.h>
#include <ucontext.h>

#include "common.h"

static const char *end_file;
static void (*pass)(void (*)(void));

static void fire(void) {
    for (int i = 0; i < 100; i++)
        FORKTAIL_EVENT(tiny, step, FT_I32(number, i));
}

APART void inner(void) {
    lose(1001);
    while (end_file && access(end_file, F_OK))
        pass(fire);
}

APART void outer(void) {
    inner();
    use(NULL);
}

int main(int argc, char **argv) {
    size_t page = getpagesize();
    char *guard = map(2 * page);
    CHECK(mprotect(guard, page, PROT_NONE) == 0);
    if (argc > 2) {
        end_file = argv[1];
        CHECK(pass = dlsym(dlopen(argv[2], RTLD_NOW), "pass"));
        dprintf(1, "%d %zu %zu\n", getpid(), (size_t)guard + page, (size_t)guard + 2 * page);
        CHECK(read(0, &(char){0}, 1) == 1);
    }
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
