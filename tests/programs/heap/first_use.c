/* A hook looks up its function on first use, and the first dlopen points libc's symbols at the
 * hooks. Here the one comes in the middle of the other, as it can from another thread: a guard page
 * interrupts the hook, a little later in each child. */
#include <alloca.h>
#include <dlfcn.h>
#include <signal.h>
#include <sys/resource.h>

#include "common.h"

static void *(*volatile allocate)(size_t) = valloc;
static volatile int *interruptions;
static char *guard;
static size_t page;

APART void load(int signal) {
    (void)signal;
    ++*interruptions;
    CHECK(mprotect(guard, page, PROT_READ | PROT_WRITE) == 0 && dlopen(NULL, RTLD_NOW));
}

APART void allocate_with_room(size_t room) {
    static char other_stack[1 << 18];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_handler = load, .sa_flags = SA_ONSTACK | SA_RESETHAND}, NULL);
    char *here = use(alloca(16));
    guard = (char *)((uintptr_t)here & -page) - 2 * page;
    *(volatile char *)guard = 0;
    CHECK(mprotect(guard, page, PROT_NONE) == 0);
    char *rest = alloca(here - (guard + page) - room);
    allocate(1001);
    use(rest);
}

/* It is over once the guard is not reached, or only with signals blocked. */
int main(void) {
    page = getpagesize();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    interruptions = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int round = 0;; round++) {
        int status, pid = fork();
        if (!pid)
            allocate_with_room(16 * round), _exit(0);
        CHECK(waitpid(pid, &status, 0) == pid);
        if (*interruptions == round)
            return printf("%d\n", round) < 0;
        CHECK(status == 0);
    }
}
