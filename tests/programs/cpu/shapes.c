/* shapes MS SHAPE...: spends that much CPU time under each kind of stack. */
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "work.h"

static int ms;

KEPT static void leaf(void) {
    SPIN(ms);
}

KEPT static void count_to(long limit) {
    REPEAT(limit) STAY();
}

KEPT static void three_parts(void) {
    count_to(3000000);
    STAY();
}

KEPT static void one_part(void) {
    count_to(1000000);
    STAY();
}

KEPT static void split(void) {
    FOR_CPU_MS(ms) {
        three_parts();
        one_part();
    }
}

KEPT static void vdso(void) {
    FOR_CPU_MS(ms) REPEAT(1000) cpu_us(CLOCK_MONOTONIC);
}

/* Rounds are long from here on, since each reading of the CPU time also goes through the vDSO. */
KEPT static void plt(void) {
    FOR_CPU_MS(ms) for (int i = 0; i < 400000; i++) __asm__ volatile("" ::"r"(labs(i)));
}

KEPT static void condition(void) {
    static pthread_cond_t nobody_waits = PTHREAD_COND_INITIALIZER;
    FOR_CPU_MS(ms) for (int i = 0; i < 200000; i++) pthread_cond_signal(&nobody_waits);
}

KEPT static void allocator(void) {
    FOR_CPU_MS(ms) for (int i = 0; i < 30000; i++) free(malloc(2000));
}

KEPT static void on_signal(int number) {
    (void)number;
    leaf();
    STAY();
}

KEPT static void handler(void) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    STAY();
}

/* What lies beyond the copy is read later, so these two wait when they are done. */
KEPT static void on_signal_and_stay(int number) {
    on_signal(number);
    await_input();
    STAY();
}

KEPT static void altstack(void) {
    static char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGUSR2,
              &(struct sigaction){.sa_handler = on_signal_and_stay, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR2);
    STAY();
}

KEPT static void descend(int depth) {
    volatile char room[184];
    room[0] = 0;
    if (depth > 1) {
        descend(depth - 1);
    } else {
        leaf();
        await_input();
    }
    (void)room[0];
}

KEPT static void deep(void) {
    descend(1000);
    STAY();
}

KEPT static void abyss(void) {
    descend(20000);
    STAY();
}

KEPT static void coroutine_body(void) {
    leaf();
    STAY();
}

KEPT static void coroutine(void) {
    static char room[1 << 16];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = room, .ss_size = sizeof room};
    there.uc_link = &here;
    makecontext(&there, coroutine_body, 0);
    swapcontext(&here, &there);
}

KEPT static void *thread_body(void *unused) {
    leaf();
    return unused;
}

KEPT static void threaded(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, thread_body, NULL);
    pthread_join(thread, NULL);
}

/* No architecture has given this opcode a meaning. */
KEPT static void unknown_opcode(void) {
#ifdef UNKNOWN_OPCODE
    __asm__ volatile(".cfi_escape 0x3b");
#endif
    leaf();
    STAY();
}

int main(int argc, char **argv) {
#define SHAPE(name) \
    {               \
        #name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {SHAPE(leaf),      SHAPE(split),      SHAPE(vdso),           SHAPE(plt),
                  SHAPE(condition), SHAPE(handler),    SHAPE(allocator),      SHAPE(altstack),
                  SHAPE(deep),      SHAPE(abyss),      SHAPE(unknown_opcode), SHAPE(coroutine),
                  SHAPE(threaded),  SHAPE(await_input)};
    ms = atoi(argv[1]);
    for (int word = 2; word < argc; word++)
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
            if (!strcmp(argv[word], shapes[i].name))
                shapes[i].run();
    return 0;
}
