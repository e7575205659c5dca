/* Dies in the way that its argument names. Each first loses a block of 1001 bytes. */
#include <assert.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "heap/common.h"

#define STAY() use(NULL)

static int ready;
static volatile int *volatile nowhere;

APART void null_write(void) {
    nowhere[6] = 1;
}

APART void null_read(void) {
    use((void *)(uintptr_t)*nowhere);
}

APART void null_call(void) {
    ((void (*)(void))use(NULL))();
    STAY();
}

APART void constant_write(void) {
    *(volatile char *)use((void *)"constant") = 1;
}

APART void unmapped_read(void) {
    char *pages = map(3 << 16);
    munmap(pages + (1 << 16), 1 << 16);
    use((void *)(uintptr_t)((volatile char *)pages)[3 << 15]);
}

APART void protected_write(void) {
    char *page = map(1 << 16);
    mprotect(page, 1 << 16, PROT_READ);
    ((volatile char *)page)[1 << 15] = 1;
}

APART void past_file(void) {
    volatile char *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0);
    use((void *)(uintptr_t)*page);
}

APART int recurse(int depth) {
    volatile char room[512];
    room[0] = depth;
    return depth < 0 ? 0 : recurse(depth + 1) + room[0];
}

APART void overflow(void) {
    recurse(0);
    STAY();
}

/* It never allocates. */
APART void *overflowing(void *unused) {
    overflow();
    return unused;
}

APART void overflow_in_thread(void) {
    pthread_join(start(overflowing, NULL), NULL);
}

APART void aborts(void) {
    abort();
}

APART void asserts(void) {
    assert(ready == 42);
}

APART void illegal(void) {
    __builtin_trap();
}

APART void *wait_here(void *name) {
    prctl(PR_SET_NAME, name);
    COUNT_UP(ready);
    while (name)
        pause();
    return NULL;
}

APART void among_threads(void) {
    start(wait_here, "first");
    start(wait_here, "second");
    await_count(&ready, 2);
    null_write();
}

APART void *crash_together(void *unused) {
    COUNT_UP(ready);
    while (__atomic_load_n(&ready, __ATOMIC_SEQ_CST) < 4)
        ;
    null_write();
    return unused;
}

APART void at_once(void) {
    for (int i = 0; i < 3; i++)
        start(crash_together, NULL);
    crash_together(NULL);
}

APART void say(void) {
    CHECK(write(1, "handled\n", 8) == 8);
}

APART void says(int number) {
    (void)number;
    say();
}

APART void raises_again(int number) {
    say();
    signal(number, SIG_DFL);
    raise(number);
    STAY();
}

APART void handle(int number, void (*handler)(int), int flags) {
    CHECK(!sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
}

APART void raised_again(void) {
    handle(SIGSEGV, raises_again, 0);
    null_write();
}

APART void raised_again_at_once(void) {
    handle(SIGSEGV, raises_again, SA_NODEFER);
    null_write();
}

APART void handled_once(void) {
    handle(SIGSEGV, says, SA_RESETHAND);
    null_write();
}

APART void abort_handled(void) {
    handle(SIGABRT, says, 0);
    aborts();
}

APART void crashes_too(int number) {
    (void)number;
    null_write();
}

APART void in_handler(void) {
    handle(SIGUSR1, crashes_too, SA_ONSTACK);
    raise(SIGUSR1);
}

APART void in_allocator(void) {
    char *block = use(malloc(2000));
    use(malloc(2000));
    memset(use(block - 16), 0x55, 16);
    free(use(block));
}

APART void smashed_stack(void) {
    char room[16];
    memset(use(room), 0x41, (uintptr_t)use((void *)400));
}

/* The loader's list of libraries is what every stack is named by. */
APART void ruined_loader(void) {
    for (struct link_map *object = _r_debug.r_map, *next; object; object = next) {
        next = object->l_next;
        memset(object, 0x41, sizeof *object);
    }
    raise(SIGABRT);
}

APART void blocked(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    null_write();
}

static sigjmp_buf back;

APART void jumps_back(int number) {
    siglongjmp(back, number);
}

APART void survives(void) {
    handle(SIGSEGV, jumps_back, 0);
    handle(SIGABRT, jumps_back, 0);
    if (!sigsetjmp(back, 1))
        null_write();
    if (!sigsetjmp(back, 1))
        aborts();
}

APART void in_worker(void) {
    int status, pid = fork();
    if (!pid)
        null_write();
    CHECK(waitpid(pid, &status, 0) == pid && WTERMSIG(status) == SIGSEGV);
}

APART void waits(void) {
    void *volatile held = malloc(1002);
    start(wait_here, "other");
    await_count(&ready, 1);
    say();
    while (held)
        pause();
}

APART void suspends(void) {
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    raise(SIGTERM);
    sigsuspend(&none);
}

APART void *kills_own_process(void *unused) {
    kill(getpid(), SIGTERM);
    say();
    _exit(0);
    return unused;
}

APART void killed_by_thread(void) {
    pthread_join(start(kills_own_process, NULL), NULL);
}

APART void broken_pipe(void) {
    int ends[2];
    CHECK(!pipe(ends) && !close(ends[0]) && write(ends[1], "x", 1) < 0);
}

int main(int argc, char **argv) {
    lose(1001);
    scrub();
    MODE(null_write);
    MODE(null_read);
    MODE(null_call);
    MODE(constant_write);
    MODE(unmapped_read);
    MODE(protected_write);
    MODE(past_file);
    MODE(overflow);
    MODE(overflow_in_thread);
    MODE(aborts);
    MODE(asserts);
    MODE(illegal);
    MODE(among_threads);
    MODE(at_once);
    MODE(raised_again);
    MODE(raised_again_at_once);
    MODE(handled_once);
    MODE(abort_handled);
    MODE(in_handler);
    MODE(in_allocator);
    MODE(smashed_stack);
    MODE(ruined_loader);
    MODE(blocked);
    MODE(survives);
    MODE(in_worker);
    MODE(waits);
    MODE(suspends);
    MODE(killed_by_thread);
    MODE(broken_pipe);
    return 98;
}
