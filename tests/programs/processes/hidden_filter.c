/* Installs a filter that kills for calls which only the agent makes, in a way that is hard to see:
 *
 *   inline             by a system call instruction of its own; then it leaks and exits with 3
 *   harmless           the same, with one that allows all; it prints whether SIGTERM is blocked
 *   run KIND COMMAND... through libc; then it runs COMMAND
 *   fork               not at all, but forks by such an instruction; both leak and exit with 3
 *   vfork COMMAND...   in a vfork child that runs COMMAND; then it leaks and exits with 3
 *   library COMMAND... through libseccomp; then it runs COMMAND */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "filters.h"

void *volatile sink;

static long call_inline(long number, long first, long second, void *third) {
#ifdef __x86_64__
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
#else
    return syscall(number, first, second, third);
#endif
}

static void install_inline(void) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {4, code};
    install_filter("nothing-yet");
    CHECK(!call_inline(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

static void install_by_library(void) {
    void *library = dlopen("libseccomp.so.2", RTLD_NOW);
    CHECK(library);
    void *(*init)(uint32_t) = dlsym(library, "seccomp_init");
    int (*add)(void *, uint32_t, int, unsigned, ...) = dlsym(library, "seccomp_rule_add");
    int (*load)(void *) = dlsym(library, "seccomp_load");
    sink = init(SECCOMP_RET_ALLOW);
    CHECK(!add(sink, SECCOMP_RET_KILL_PROCESS, SYS_madvise, 0) && !load(sink));
}

static void lose_block(void) {
    sink = malloc(103);
    sink = NULL;
}

int main(int argc, char **argv) {
    int status = 0;
    CHECK(argc > 1);
    if (!strcmp(argv[1], "inline")) {
        install_inline();
    } else if (!strcmp(argv[1], "harmless")) {
        struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
        sigset_t mask;
        install_filter("nothing-yet");
        CHECK(
            !call_inline(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){1, &allow}));
        sink = dlopen("libm.so.6", RTLD_NOW);
        sigprocmask(SIG_BLOCK, NULL, &mask);
        printf("%d\n", sigismember(&mask, SIGTERM));
    } else if (!strcmp(argv[1], "run")) {
        install_filter(argv[2]);
        execv(argv[3], argv + 3);
    } else if (!strcmp(argv[1], "fork")) {
        call_inline(SYS_clone, SIGCHLD, 0, NULL);
    } else if (!strcmp(argv[1], "library")) {
        install_by_library();
        execv(argv[2], argv + 2);
    } else if (!vfork()) {
        install_filter("dispensable");
        _exit(execv(argv[2], argv + 2));
    }
    wait(&status);
    lose_block();
    return WIFSIGNALED(status) ? 1 : 3;
}
