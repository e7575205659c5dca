/* starts START END [keep]: runs itself again as a child that loses 7,001 bytes. The child has an
 * empty environment unless `keep` is given. END is how the parent learns of its end. */
#include <pthread.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include "processes/check.h"

#define IS(text) (!strcmp(word, text))

typedef __typeof__(posix_spawn) spawner;
#if !defined(__GLIBC__) || __GLIBC_MINOR__ < 39
spawner pidfd_spawn __attribute__((weak)), pidfd_spawnp __attribute__((weak));
#endif

static char *child_argv[] = {NULL, "leak", NULL}, command[4200];
static void *volatile sink;

/* A system call that no library sees. */
static inline __attribute__((always_inline)) long inline_call(long number, long a, long b, long c) {
#ifdef __x86_64__
    register long d __asm__("r10") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(d)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

static int exec_by_libc(void *unused) {
    (void)unused;
    return execv(*child_argv, child_argv);
}

static int exec_inline(void *unused) {
    (void)unused;
    return inline_call(SYS_execve, (long)*child_argv, (long)child_argv, (long)environ);
}

static void scrub(void) {
    char area[8192];
    explicit_bzero(area, sizeof area);
}

static int leak(void *unused) {
    (void)unused;
    sink = malloc(7001);
    sink = NULL;
    scrub();
    return 0;
}

static int do_nothing(void *unused) {
    return unused != NULL;
}

static pid_t clone_to(int (*function)(void *), int flags) {
    static _Alignas(16) char stack[1 << 18];
    return clone(function, stack + sizeof stack, flags | SIGCHLD, NULL);
}

static pid_t clone3_by_libc(void) {
    uint64_t arguments[8] = {[4] = SIGCHLD};
    return syscall(435, arguments, sizeof arguments);
}

static void expand(const char *format) {
    char words[4300];
    wordexp_t result;
    sprintf(words, format, command);
    CHECK(!wordexp(words, &result, 0));
    wordfree(&result);
}

/* Each of these returns in the child too. */
static pid_t split(const char *word) {
    int terminal;
    if (IS("forkpty"))
        return forkpty(&terminal, NULL, NULL, NULL);
    if (IS("syscall-clone"))
        return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (IS("syscall-clone3"))
        return clone3_by_libc();
    if (IS("inline") || IS("inline-fork"))
        return inline_call(SYS_clone, SIGCHLD, 0, 0);
    CHECK(IS("fork") || IS("inline-exec"));
    return fork();
}

static void start(const char *word) {
    int handle;
    if (IS("pidfd_spawn") || IS("pidfd_spawnp"))
        CHECK(!(IS("pidfd_spawn") ? pidfd_spawn : pidfd_spawnp)(&handle, *child_argv, NULL, NULL,
                                                                child_argv, environ));
    else if (IS("wordexp"))
        expand("$(%s)");
    else if (IS("backquotes"))
        expand("a`%s`");
    else if (IS("assignment"))
        expand("${NAME:=value}$(%s)"), puts(getenv("NAME"));
    else if (IS("system"))
        CHECK(!system(command));
    else if (IS("popen"))
        CHECK(!pclose(popen(command, "r")));
    else if (IS("clone"))
        clone_to(exec_by_libc, 0);
    else if (IS("clone-vfork"))
        clone_to(exec_by_libc, CLONE_VM | CLONE_VFORK);
    else if (IS("clone-vm"))
        clone_to(exec_by_libc, CLONE_VM);
    else if (IS("clone-return"))
        clone_to(leak, 0);
    else if (IS("clone-vfork-inline"))
        clone_to(exec_inline, CLONE_VM | CLONE_VFORK);
    else if (IS("self"))
        exec_inline(NULL);
    else if (!split(word))
        _exit(IS("inline") || IS("inline-exec") ? exec_inline(NULL) : exec_by_libc(NULL));
}

static void reap(const char *word) {
    if (IS("wait"))
        wait(NULL);
    else if (IS("syscall"))
        syscall(SYS_wait4, -1, NULL, 0, NULL);
    else if (IS("inline") || IS("inline-then-more"))
        inline_call(SYS_wait4, -1, 0, 0);
    else if (IS("never")) /* it ends first, and is left */
        waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT);
    if (IS("inline-then-more"))
        CHECK(!system("exit 0") && !pclose(popen("exit 0", "r")));
}

/* Children that run no program, and hide nothing. */
static void start_harmless_ones(void) {
    const char *forks[] = {"fork", "forkpty", "syscall-clone", "syscall-clone3"};
    const char *ends[] = {"wait", "syscall", "inline"};
    pid_t child;
    for (int i = 0; i < 12; i++) {
        if (!(child = split(forks[i % 4])))
            i < 4 ? exit(0) : i < 8 ? quick_exit(0) : (void)syscall(SYS_exit, 0);
        reap(ends[i % 3]);
        if (!(child = split(forks[i % 4])))
            pause();
        CHECK(child > 0 && !kill(child, SIGKILL));
        reap(ends[i % 2]);
        clone_to(do_nothing, i % 2 ? CLONE_VM | CLONE_VFORK : 0);
        reap(ends[i % 3]);
    }
    CHECK(posix_spawn(&child, "/missing", NULL, NULL, child_argv, environ));
    FILE *first = popen("exit 0", "r");
    CHECK(!system("exit 0") && !pclose(first));
    if (!fork())
        _exit(0);
    reap("never");
}

/* The grandchild ends only after its parent. */
static void orphan_a_grandchild(void) {
    int ends[2];
    if (fork())
        return;
    CHECK(!pipe(ends));
    if (!fork())
        CHECK(!close(ends[1]) && !read(ends[0], ends, 1));
    _exit(0);
}

/* It runs between the kernel's wait and the rest of that wait's hook. */
static void wait_for_nobody(int number) {
    (void)number;
    waitpid(getpid(), NULL, WNOHANG);
}

/* The delay lets the parent begin to wait. No verdict depends on it. */
static pid_t fork_doomed(void) {
    pid_t child = fork();
    if (!child)
        usleep(20000), kill(getpid(), SIGKILL);
    return child;
}

/* One argument may have 32 pages. */
static const char *overlong_command(void) {
    static char text[33 << 16];
    return memset(text, ' ', sizeof text - 1);
}

static void *reap_all(void *unused) {
    while (wait(NULL) > 0)
        continue;
    return unused;
}

static void fail_spawns_beside_a_reaper(void) {
    pthread_t thread;
    pid_t child, keeper = fork(); /* so that the thread has somebody to wait for */
    if (!keeper)
        pause();
    CHECK(keeper > 0 && !pthread_create(&thread, NULL, reap_all, NULL));
    for (int i = 0; i < 40; i++)
        CHECK(posix_spawn(&child, "/missing", NULL, NULL, child_argv, environ));
    CHECK(!kill(keeper, SIGKILL) && !pthread_join(thread, NULL));
}

static void vfork_doomed(void) {
    if (!vfork())
        _exit(kill(getpid(), SIGKILL));
    reap("wait");
}

static void play(const char *word) {
    if (IS("subreaper") || IS("subreaper-inline")) {
        CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
        orphan_a_grandchild();
        reap("wait");
        reap(IS("subreaper") ? "wait" : "inline");
    } else if (IS("handler")) {
        signal(SIGCHLD, wait_for_nobody);
    } else if (IS("killed")) {
        CHECK(waitpid(fork_doomed(), NULL, 0) > 0);
    } else if (IS("killed-no-info")) {
        CHECK(!waitid(P_PID, fork_doomed(), NULL, WEXITED));
        CHECK(!syscall(SYS_waitid, P_PID, fork_doomed(), NULL, WEXITED, NULL));
    } else if (IS("killed-looked-at")) {
        fork_doomed();
        reap("never");
        reap("inline");
    } else if (IS("shells")) { /* glibc checks the syntax of a failed command in one more */
        expand("$(echo a) $(echo b) $(false)");
    } else if (IS("unreaped-shell")) {
        signal(SIGCHLD, SIG_IGN);
        CHECK(system("exit 0"));
        signal(SIGCHLD, SIG_DFL);
    } else if (IS("unreaped-grandchild")) {
        if (!fork())
            play("unreaped-shell"), _exit(0);
        reap("wait");
    } else if (IS("stranger") || IS("stranger-inline")) {
        if (!split("inline"))
            usleep(20000), exec_inline(NULL);
        reap(IS("stranger") ? "wait" : "inline");
    } else if (IS("long-system")) {
        CHECK(system(overlong_command()));
    } else if (IS("long-popen")) {
        FILE *stream = popen(overlong_command(), "r");
        CHECK(!stream || pclose(stream));
    } else if (IS("failed-spawns")) {
        fail_spawns_beside_a_reaper();
    } else if (IS("clone-vm-return")) {
        CHECK(waitpid(clone_to(do_nothing, CLONE_VM), NULL, 0) > 0);
    } else if (IS("vfork-killed")) {
        vfork_doomed();
    } else {
        CHECK(!"a scene");
    }
}

int main(int argc, char **argv) {
    const char *word = argv[1];
    *child_argv = *argv;
    sprintf(command, "%s leak", *argv);
    if (IS("leak"))
        return leak(NULL);
    if (IS("has-pidfd_spawn"))
        return (spawner *volatile){pidfd_spawn} == NULL;
    if (IS("harmless"))
        return start_harmless_ones(), 0;
    static char *none[] = {NULL};
    if (IS("scene")) {
        environ = none;
        for (char **scene = argv + 2; *scene; scene++)
            play(*scene);
        return 0;
    }
    if (argc < 4)
        environ = none;
    start(word);
    reap(argv[2]);
}
