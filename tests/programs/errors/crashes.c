/* Dies in the way that its argument names. Each first loses a block of 1001 bytes. */
#undef NDEBUG /* which zig defines */
#include <assert.h>
#include <dlfcn.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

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

/* A block this large has a mapping to itself, which goes when it is freed. */
APART void freed_read(void) {
    volatile char *block = use(malloc(1 << 20));
    free(use((void *)block));
    use((void *)(uintptr_t)block[5000]);
}

/* The mapping that was just above it has gone. */
APART void past_block(void) {
    char *above = map(1 << 22);
    volatile char *block = use(malloc(1 << 22));
    munmap(above, 1 << 22);
    for (size_t i = 0;; i++)
        block[i] = 1;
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

APART void gives_up(int number) {
    (void)number;
    abort();
}

APART void aborted_by_handler(void) {
    handle(SIGSEGV, gives_up, 0);
    null_write();
}

APART int dive(int depth) {
    return depth < 0 ? 0 : dive(depth + 1) + 1;
}

APART void deep_overflow(void) {
    dive(0);
    STAY();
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
    dprintf(1, "%d\n", getpid());
    while (held)
        pause();
}

/* For an attach. It answers each line with whether it can see a handler. */
APART void serves(void) {
    char line[256];
    printf("%d\n", getpid());
    while (!fflush(stdout) && fgets(line, sizeof line, stdin)) {
        if (!strcmp(line, "crash\n"))
            null_write();
        if (!strcmp(line, "survive\n"))
            survives();
        if (!strcmp(line, "leak\n"))
            lose(1003), scrub();
        struct sigaction action;
        sigaction(SIGSEGV, NULL, &action);
        puts(action.sa_handler == SIG_DFL ? "ok" : "foreign");
    }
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

APART void thread_killed(void) {
    pthread_t other = start(wait_here, "other");
    await_count(&ready, 1);
    pthread_kill(other, SIGTERM);
    say();
}

/* The kernel puts the second signal's frame on top of the first's. */
APART void two_signals(void) {
    sigset_t all;
    sigfillset(&all);
    signal(SIGINT, SIG_DFL);
    signal(SIGALRM, jumps_back);
    if (sigsetjmp(back, 1))
        return;
    sigprocmask(SIG_BLOCK, &all, NULL);
    kill(getpid(), SIGINT);
    kill(getpid(), SIGALRM);
    sigprocmask(SIG_UNBLOCK, &all, NULL);
}

APART void tiny_signal_stack(void) {
    char *pages = map(1 << 17);
    mprotect(pages, 1 << 16, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = pages + (1 << 16), .ss_size = 2048}, NULL);
    raise(SIGTERM);
}

APART void broken_pipe(void) {
    int ends[2];
    CHECK(!pipe(ends) && !close(ends[0]) && write(ends[1], "x", 1) < 0);
}

#ifdef __GLIBC__
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

/* The loader's list of libraries is what every stack is named by. */
APART void ruined_loader(void) {
    raise(0); /* which binds it */
    for (struct link_map *object = _r_debug.r_map, *next; object; object = next) {
        next = object->l_next;
        memset(object, 0x41, sizeof *object);
    }
    raise(SIGABRT);
}

APART void forbid(int call) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
}

APART void may_not_return(void) {
    forbid(SYS_rt_sigreturn);
    null_write();
}

APART void may_not_set_actions(void) {
    forbid(SYS_rt_sigaction);
    kill(getpid(), SIGTERM);
}

/* libseccomp asks in this way what the kernel can do. */
APART void after_refused_filter(void) {
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0);
    null_write();
}

APART void may_not_queue(void) {
    forbid(SYS_rt_tgsigqueueinfo);
    null_write();
}
#endif

APART void in_vfork_child(void) {
    int status, pid = vfork();
    if (!pid)
        null_write();
    CHECK(waitpid(pid, &status, 0) == pid && WTERMSIG(status) == SIGSEGV);
}

/* The first process of a pid namespace gets no signal for which it has no handler. */
APART void first_in_namespace(void) {
    int status, ends[2];
    CHECK(!unshare(CLONE_NEWUSER | CLONE_NEWPID) && !pipe(ends));
    int pid = fork();
    if (!pid) {
        CHECK(write(ends[1], "", 1) == 1 && !usleep(300000));
        null_write();
    }
    CHECK(read(ends[0], &status, 1) == 1 && !usleep(50000) && !kill(pid, SIGTERM));
    CHECK(waitpid(pid, &status, 0) == pid && WTERMSIG(status) == SIGSEGV);
}

APART void child_of_first(void) {
    int status;
    CHECK(!unshare(CLONE_NEWUSER | CLONE_NEWPID));
    if (!fork()) {
        if (!fork())
            aborts();
        _exit(wait(&status) < 0);
    }
    CHECK(wait(&status) > 0 && !status);
}

static struct sigaction earlier;

APART void chains(int number, siginfo_t *info, void *context) {
    say();
    if (earlier.sa_handler != SIG_DFL)
        earlier.sa_sigaction(number, info, context);
}

/* It goes round the hook. */
APART void chained(void) {
    __typeof__(sigaction) *own = dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), "sigaction");
    own(SIGTERM, &(struct sigaction){.sa_sigaction = chains, .sa_flags = SA_SIGINFO}, &earlier);
    raise(SIGTERM);
    say();
}

APART void deep_bound(void) {
    ((void (*)(void))dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW | 8), "take_over"))();
    raise(SIGTERM);
}

APART void holds_and_exits(int number) {
    void *volatile held = malloc(1002);
    exit(held && !number);
}

APART void exits_in_handler(void) {
    handle(SIGUSR1, holds_and_exits, SA_ONSTACK);
    raise(SIGUSR1);
}

APART void *idle(void *unused) {
    return unused;
}

/* Stacks of so many sizes leave each thread's descriptor somewhere else. */
APART void after_many_threads(void) {
    for (int i = 0; i < 2000; i++) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, map(1 << 17), 1 << 17);
        CHECK(!pthread_create(&thread, &attributes, idle, NULL) && !pthread_join(thread, NULL));
    }
    long pages;
    CHECK(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1);
    printf("%ld\n", pages * getpagesize() >> 20);
    fflush(stdout);
    overflow_in_thread();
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
    MODE(freed_read);
    MODE(past_block);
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
    MODE(aborted_by_handler);
    MODE(deep_overflow);
    MODE(abort_handled);
    MODE(in_handler);
    MODE(in_allocator);
    MODE(smashed_stack);
    MODE(blocked);
    MODE(survives);
    MODE(in_worker);
    MODE(waits);
    MODE(serves);
    MODE(suspends);
    MODE(killed_by_thread);
    MODE(broken_pipe);
#ifdef __GLIBC__
    MODE(ruined_loader);
    MODE(may_not_return);
    MODE(may_not_set_actions);
    MODE(after_refused_filter);
    MODE(may_not_queue);
#endif
    MODE(in_vfork_child);
    MODE(first_in_namespace);
    MODE(thread_killed);
    MODE(two_signals);
    MODE(tiny_signal_stack);
    MODE(child_of_first);
    MODE(deep_bound);
    MODE(chained);
    MODE(exits_in_handler);
    MODE(after_many_threads);
    return 98;
}
