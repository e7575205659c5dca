/* Fires each event a few times from one stack. The first has a return address that is new, so the
 * full unwinder takes it, and the others are for the quick walk. */
#include <alloca.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "common.h"

#define APART __attribute__((noinline, noclone, no_icf))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define FIRE(name, number)                              \
    for (volatile int turn = 0; turn < 3; turn++) {     \
        FORKTAIL_EVENT(app, name, FT_I32(i, (number))); \
    }
#define CALLS(name, statement)     \
    static APART void name(void) { \
        statement;                 \
        KEEP(0);                   \
    }

static volatile int size = 100;

CALLS(shared, FIRE(twins, 0))
CALLS(left, shared())
CALLS(right, shared())

CALLS(below_odd_frames, FIRE(odd_frames, 0))
CALLS(grown, KEEP(alloca(size)); below_odd_frames())
CALLS(aligned, _Alignas(128) char bytes[128]; KEEP(bytes); KEEP(alloca(size)); grown())

static APART void recurse(int levels, int depth) {
    if (levels > 1)
        recurse(levels - 1, depth);
    else
        FIRE(deep, depth)
    KEEP(0);
}

CALLS(in_thread, FIRE(thread, 0))
static APART void *thread_main(void *nothing) {
    in_thread();
    KEEP(0);
    return nothing;
}

CALLS(in_child, FIRE(child, 0))
CALLS(in_coroutine, FIRE(coroutine, 0))
CALLS(coroutine_main, char pages[10000]; KEEP(pages); in_coroutine())

static APART void run_on(char *stack, size_t bytes, void (*function)(void)) {
    static ucontext_t back, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    coroutine.uc_link = &back;
    makecontext(&coroutine, function, 0);
    swapcontext(&back, &coroutine);
}

/* Once the rules are known, the frame pointer that is saved here leads to a page that faults. */
static char *nowhere;
static APART void below_bad_frame(void) {
    void *volatile *saved = __builtin_frame_address(0), *good = *saved;
    for (volatile int is_bad = 0; is_bad < 2; is_bad++) {
        *saved = is_bad ? nowhere : good;
        FIRE(bad_frame, is_bad)
    }
    *saved = good;
}
CALLS(with_bad_frame, KEEP(alloca(size)); below_bad_frame())

static APART void on_signal(int number) {
    if (number == SIGUSR1)
        FIRE(handler, 0)
    else
        FIRE(second_handler, 0)
    if (number == SIGUSR1)
        raise(SIGUSR2);
    KEEP(0);
}

/* The second handler interrupts the first, and has a stack of its own. */
static APART void raising(void) {
    static char stack[64 << 10];
    CHECK(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    KEEP(0);
}

CALLS(allocating, for (volatile int i = 0; i < 3; i++) KEEP(calloc(1, 4321)))

/* Only the full unwinder reads the program's tables. */
static APART void protect_tables(int protection) {
    const ElfW(Phdr) *header = (const void *)getauxval(AT_PHDR);
    uintptr_t bias = (uintptr_t)header - header->p_vaddr, page = getauxval(AT_PAGESZ);
    while (header->p_type != PT_GNU_EH_FRAME)
        header++;
    CHECK(!mprotect((void *)((bias + header->p_vaddr) & -page), 1, protection));
}

static APART void without_tables(void) {
    for (volatile int i = 0; i < 2; i++) {
        FIRE(without_tables, i)
        protect_tables(i ? PROT_READ : PROT_NONE);
    }
}

static APART void shapes(void) {
    enum { BYTES = 64 << 10 };
    for (volatile int i = 0; i < 2; i++)
        left(), right();
    aligned();
    for (volatile int depth = 118; depth < 130; depth++)
        recurse(depth, depth);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, thread_main, NULL) && !pthread_join(thread, NULL));
    char *stack = mmap(NULL, 2 * BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(stack, BYTES, PROT_READ | PROT_WRITE));
    nowhere = stack + BYTES + 64;
    run_on(stack, BYTES, coroutine_main);
    run_on(stack, BYTES, with_bad_frame);
    with_bad_frame();
    signal(SIGUSR1, on_signal);
    raising();
    allocating();
    without_tables();
    for (volatile int i = 0; i < 2; i++) { /* the child has its parent's rules */
        pid_t child = i ? fork() : 0;
        if (child)
            CHECK(status_of(child) == 0);
        else
            in_child();
    }
    KEEP(0);
}

static int alarms;
static __thread volatile int is_stormy;

static APART void on_alarm(int number) {
    FORKTAIL_EVENT(app, alarm, FT_I32(i, number));
    __atomic_fetch_add(&alarms, is_stormy, __ATOMIC_RELAXED);
}

static APART void *stormy(void *nothing) {
    is_stormy = 1;
    for (int i = 0; i < 500 || __atomic_load_n(&alarms, __ATOMIC_RELAXED) < 50; i++)
        recurse(1 + i % 20, 1 + i % 20);
    return nothing;
}

static APART void storm(void) {
    pthread_t threads[3];
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int i = 0; i < 3; i++)
        CHECK(!pthread_create(&threads[i], NULL, stormy, NULL));
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    SCENE(shapes) SCENE(storm) return 2;
}
