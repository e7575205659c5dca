/* Prints all that libc tells of its signals, as it changes them in every way. Two runs must print
 * the same, whether or not one is recorded. */
#include <execinfo.h>
#include <signal.h>
#include <sys/syscall.h>

#include "heap/common.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

void (*bsd_signal(int, void (*)(int)))(int);

static char own_stack[1 << 16];

APART void handler(int number) {
    void *frames[64];
    printf("handled %d, %d frames deep\n", number, backtrace(frames, 64));
}

APART const char *name_of(void (*function)(int)) {
    return function == SIG_DFL    ? "default"
           : function == SIG_IGN  ? "ignore"
           : function == SIG_ERR  ? "error"
           : function == SIG_HOLD ? "hold"
           : function == handler  ? "own"
                                  : "foreign";
}

APART void show(int number) {
    struct sigaction action = {0};
    unsigned long raw[5] = {0};
    int result = sigaction(number, NULL, &action);
    unsigned long long mask;
    memcpy(&mask, &action.sa_mask, sizeof mask);
    printf("%d: %d %s flags %x mask %llx restorer %d", number, result, name_of(action.sa_handler),
           action.sa_flags, mask, !!action.sa_restorer);
    result = syscall(SYS_rt_sigaction, number, NULL, raw, 8);
    printf("; %d %s %lx %d %lx %lx\n", result, name_of((void (*)(int))raw[0]), raw[1], !!raw[2],
           raw[3], raw[4]);
}

APART void change(int number) {
    static const int flags[] = {0, SA_SIGINFO, SA_ONSTACK | SA_RESTART, SA_RESETHAND | SA_NODEFER};
    static void (*const functions[])(int) = {handler, SIG_IGN, SIG_DFL};
    static void (*(*const setters[])(int, void (*)(int)))(int) = {signal, bsd_signal, sysv_signal,
                                                                  ssignal, sigset};
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 4; j++) {
            struct sigaction action = {.sa_handler = functions[i], .sa_flags = flags[j]};
            if (j % 2)
                sigaddset(&action.sa_mask, SIGUSR2);
            struct sigaction old;
            sigaction(number, &action, &old);
            printf("was %s %x, ", name_of(old.sa_handler), old.sa_flags);
            show(number);
        }
        for (int j = 0; j < 5; j++) {
            printf("was %s, ", name_of(setters[j](number, functions[i])));
            show(number);
        }
    }
    siginterrupt(number, 0);
    show(number);
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESETHAND}, NULL);
    raise(number);
    show(number);
    syscall(SYS_rt_sigaction, number, (unsigned long[5]){0}, NULL, 8);
    show(number);
}

APART void show_stack(const stack_t *wanted) {
    stack_t old, raw;
    CHECK(!syscall(SYS_sigaltstack, NULL, &raw) && !sigaltstack(wanted, &old));
    printf("stack %d %d %d %zu; %d %zu\n", !!old.ss_sp, old.ss_sp == own_stack, old.ss_flags,
           old.ss_size, raw.ss_flags, raw.ss_size);
}

APART void *change_stack(void *unused) {
    void *frames[64];
    printf("%d frames deep\n", backtrace(frames, 64));
    show_stack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack});
    show_stack(&(stack_t){.ss_flags = SS_DISABLE});
    show_stack(NULL);
    return unused;
}

int main(void) {
    for (int number = -1; number <= 66; number++)
        show(number);
    CHECK(system("true") == 0);
    show(SIGINT);
    change(SIGSEGV);
    change(SIGABRT);
    change(SIGTERM);
    change(SIGRTMIN + 1);
    change(SIGCHLD);
    change_stack(NULL);
    pthread_join(start(change_stack, NULL), NULL);
}
