/* Ends while other threads run, or with roots in odd places. Only a block of 1001 bytes is lost. */
#include <grp.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "common.h"

static int ready;

static void *allocating(void *unused) {
    void *held = holding(2001, malloc(2002));
    COUNT_UP(ready);
    while (use(held)) {
        void *outer = holding(48, holding(64, NULL));
        free(*(void **)outer);
        free(outer);
    }
    return unused;
}

static void *resizing(void *unused) {
    void *held = holding(2003, malloc(2004));
    COUNT_UP(ready);
    for (size_t i = 0; held; i++)
        held = realloc(held, 64 << i % 14);
    return unused;
}

static void *brief(void *block) {
    free(block);
    return NULL;
}

static void *spawning(void *unused) {
    COUNT_UP(ready);
    while (use(&ready))
        pthread_join(start(brief, holding(2005, NULL)), NULL);
    return unused;
}

static void *spinning(void *unused) {
    uintptr_t disguised = ~(uintptr_t)malloc(2006);
    scrub();
    uintptr_t only_in_register = ~(uintptr_t)use((void *)disguised);
    COUNT_UP(ready);
    for (;;)
        __asm__ volatile("" : "+r"(only_in_register));
    return unused;
}

static void *polling(void *unused) {
    void *held = malloc(2007);
    int poll = epoll_create1(0);
    struct epoll_event event;
    COUNT_UP(ready);
    epoll_wait(poll, &event, 1, -1);
    CHECK(!use(held));
    return unused;
}

static void busy(void) {
    void *(*const jobs[])(void *) = {allocating, resizing, spawning, spinning, polling};
    for (int i = 0; i < 5; i++)
        start(jobs[i], NULL);
    await_count(&ready, 5);
    lose(1001);
}

static void failed_exec(void) {
    start(polling, NULL);
    await_count(&ready, 1);
    for (int i = 0; i < 5; i++) {
        usleep(5000);
        CHECK(execl("/dev/null", "null", NULL) == -1 && errno == EACCES);
        /* Executable, so that only the kernel can tell that it is no program. */
        CHECK(execl("./junk", "junk", NULL) == -1 && errno == ENOEXEC);
    }
    usleep(5000);
    lose(1001);
}

static void dropped_root(void) {
    CHECK(setgroups(0, NULL) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
    busy();
}

static int traced_thread;

static void *waiting(void *unused) {
    __atomic_store_n(&traced_thread, gettid(), __ATOMIC_SEQ_CST);
    pause();
    return unused;
}

/* The tracer is a child, which leaves when the thread has gone. */
static void traced(void) {
    int seized[2];
    char byte = 0;
    start(waiting, NULL);
    await_count(&traced_thread, 1);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    CHECK(pipe(seized) == 0);
    if (fork() == 0) {
        CHECK(ptrace(PTRACE_SEIZE, traced_thread, 0, 0) == 0 && write(seized[1], &byte, 1) == 1);
        waitpid(traced_thread, NULL, __WALL);
        _exit(0);
    }
    close(seized[1]);
    CHECK(read(seized[0], &byte, 1) == 1);
    lose(1001);
}

static void awkward_memory(void) {
    static void **volatile guarded, **volatile sealed;
    guarded = aligned_alloc(4096, 3 * 4096);
    guarded[1024] = malloc(2001);
    CHECK(mprotect(guarded + 512, 4096, PROT_NONE) == 0);
    sealed = (void **)map(4096);
    *sealed = malloc(2002);
    CHECK(mprotect(sealed, 4096, PROT_READ) == 0);
    int file = memfd_create("short", 0);
    CHECK(ftruncate(file, 4096) == 0);
    void **beyond_end = mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *beyond_end = malloc(2003);
    ((void **)map(1ul << 40))[1ul << 36] = malloc(2004);
    lose(1001);
}

static ucontext_t left, entered;

static void leave(int signal) {
    _exit(signal & 0);
}

APART void switch_away(int by_signal) {
    void *volatile held = malloc(2001);
    lose(1001);
    scrub();
    by_signal ? raise(SIGUSR1) : swapcontext(&left, &entered);
    free(held);
}

static void nested_coroutine(void) {
    char stack[1 << 16];
    getcontext(&entered);
    entered.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&entered, (void (*)(void))leave, 1, 0);
    switch_away(0);
}

static void park(void) {
    COUNT_UP(ready);
    pause();
}

static void *parking(void *unused) {
    char stack[1 << 16];
    getcontext(&entered);
    entered.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&entered, park, 0);
    switch_away(0);
    return use(unused);
}

static void nested_in_thread(void) {
    start(parking, NULL);
    await_count(&ready, 1);
}

static void leave_holding(void) {
    void *volatile held = malloc(2001);
    memset(&entered, 0, sizeof entered);
    _exit(!held);
}

/* Nothing but the stack pointer leads to this stack. */
static void allocated_stack(void) {
    getcontext(&entered);
    entered.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    makecontext(&entered, leave_holding, 0);
    scrub();
    setcontext(&entered);
}

static void nested_handler(void) {
    char stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
    switch_away(1);
}

static void own_break(void) {
    lose(1001);
    void **end = sbrk(0);
    CHECK(brk(end + 512) == 0);
    *end = malloc(2001);
}

static char *volatile handler_frame;

static void note_frame(int signal) {
    (void)signal;
    handler_frame = __builtin_frame_address(0);
}

/* The handler has 2 KiB beyond what the kernel puts on its stack, and then a guard page. */
static void tight_handler(void) {
    size_t size = 1 << 18, page = getpagesize();
    char *guard = map(size);
    stack_t stack = {.ss_sp = guard + page, .ss_size = size - page};
    CHECK(mprotect(guard, page, PROT_NONE) == 0 && sigaltstack(&stack, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_frame, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    stack.ss_size = guard + size - handler_frame + 2048;
    CHECK(sigaltstack(&stack, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
    switch_away(1);
}

/* Nobody serves the faults, as when the thread that would is stopped. */
static void unserved_pages(void) {
    size_t page = getpagesize();
    int faults = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    if (faults < 0)
        _exit(77);
    CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    for (size_t size = 2 * page; size <= 64 * page; size *= 32) {
        void **pages = (void **)map(size);
        *pages = malloc(2001);
        struct uffdio_register missing = {
            {(uintptr_t)pages, size}, UFFDIO_REGISTER_MODE_MISSING, 0};
        CHECK(ioctl(faults, UFFDIO_REGISTER, &missing) == 0);
    }
    lose(1001);
}

int main(int argc, char **argv) {
    MODE(busy);
    MODE(failed_exec);
    MODE(dropped_root);
    MODE(traced);
    MODE(awkward_memory);
    MODE(nested_coroutine);
    MODE(nested_in_thread);
    MODE(nested_handler);
    MODE(allocated_stack);
    MODE(own_break);
    MODE(tight_handler);
    MODE(unserved_pages);
    return 2;
}
