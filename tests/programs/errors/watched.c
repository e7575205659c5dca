/* Accesses beside the newest block, where no guard page is: mistakes, and then sound ones. */
#include <emmintrin.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "modes.h"

static char *volatile block;
static volatile long sink;
static volatile sig_atomic_t traps;

#define AT(type, offset) (*(volatile type *)(block + (offset)))
#define APART __attribute__((noinline))

static APART void make(size_t size) {
    block = memset(malloc(size), 'x', size); /* make */
    block[size - 1] = 0;
}

static void *in_thread(void *unused) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 15), .ss_size = 1 << 15}, NULL);
    make(13);
    sink = AT(char, 13); /* in_thread */
    return unused;
}

static APART void in_heir(void) {
    sink = AT(char, 13); /* in_heir */
}

static void mistakes(void) {
    pthread_t thread;
#define CASE(size, mistake) (make(size), mistake, free(block))
    /* A thread's first block at a site has its guard after it, and its second before. */
    CASE(13, sink = AT(char, 13));   /* reads_padding */
    CASE(13, AT(char, 14) = 0);      /* writes_padding */
    CASE(20, sink = AT(int, 24));    /* skips_one */
    CASE(24, sink = AT(double, 24)); /* reads_double */
    CASE(48, sink = AT(short, -2));  /* reads_before */
    CASE(48, AT(long, -24) = 1);     /* writes_before */
    for (size_t i = 0; i < opaque(2); i++)
        CASE(48, sink = AT(int, 44 + 4 * i)); /* reads_unguarded_end */
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    make(13);
    in_child(in_heir);
}

/* Each is a trap, if the block is watched. */
static APART void read_soundly(void) {
    sink = AT(uint64_t, 8);
    sink = AT(uint32_t, 12);
    sink = _mm_movemask_epi8(AT(__m128i, 0));
    sink = strrchr(block, 'y') != NULL;
}

static void count_trap(int number) {
    traps += number == SIGTRAP;
}

static void loads_words(void) {
    int lowest = dup(0);
    close(lowest);
    make(13);
    for (int i = 0; i < 1000; i++)
        read_soundly();
    make(13);
    CHECK(dup(0) == lowest);
}

static void handles_traps(void) {
    make(13);
    signal(SIGTRAP, count_trap);
    read_soundly();
    make(13);
    read_soundly();
    raise(SIGTRAP);
    CHECK(traps == 1);
}

static void blocks_traps(void) {
    sigset_t set;
    make(13);
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    read_soundly();
    make(13);
    read_soundly();
    CHECK(!sigpending(&set) && !sigismember(&set, SIGTRAP));
}

static void on_signal(int number) {
    (void)number;
    read_soundly();
}

/* The trap comes only once the handler has returned, at an instruction that is innocent. */
static void delays_traps(void) {
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    make(13);
    raise(SIGUSR1);
}

static void forbids_calls(void) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET, SECCOMP_RET_KILL)};
    make(13);
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, code}));
    read_soundly();
    make(13);
    read_soundly();
}

static void debugs_child(void) {
    int status;
    make(13);
    if (!fork()) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        read_soundly();
        syscall(SYS_exit, 0);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

/* The kernel spoils the padding, which is no trap. */
static void reads_damage(void) {
    int zeros = open("/dev/zero", O_RDONLY);
    for (size_t i = 0; i < opaque(2); i++) {
        make(13);
        CHECK(syscall(SYS_read, zeros, block, 16) == 16);
        sink = i ? AT(long, 8) : _mm_movemask_epi8(AT(__m128i, 0));
        free(block); /* frees_damaged */
    }
}

static void has_no_trap(void) {
    sigset_t set;
    CHECK(!sigpending(&set) && !sigismember(&set, SIGTRAP));
}

static void exec_self(int number) {
    on_signal(number);
    execl("/proc/self/exe", "watched", "has_no_trap", NULL);
}

/* A pending signal outlasts an exec. */
static void execs_in_handler(void) {
    struct sigaction action = {.sa_handler = exec_self};
    sigfillset(&action.sa_mask);
    sigaction(SIGHUP, &action, NULL);
    make(13);
    raise(SIGHUP);
    CHECK(!"the exec");
}

/* It does not tell the kernel that they are gone, and need not, since it expects no signal. */
static void drops_signal_stacks(void) {
    stack_t stack = {.ss_size = 1 << 16};
    stack.ss_sp = mmap(NULL, stack.ss_size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    make(13);
    CHECK(!sigaltstack(&stack, NULL));
    munmap(stack.ss_sp, stack.ss_size);
    read_soundly();
    make(13);
    read_soundly();
    stack.ss_sp = malloc(stack.ss_size);
    CHECK(!sigaltstack(&stack, NULL));
    make(13);
    free(stack.ss_sp);
    read_soundly();
    make(13);
    read_soundly();
}

static void blocks_by_syscall(void) {
    uint64_t all = -1;
    make(13);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    read_soundly();
    has_no_trap();
}

/* A debugger would stop at each trap. */
static void debugs_program(void) {
    int status;
    pid_t child = fork();
    if (!child) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execl("/proc/self/exe", "watched", "loads_quietly", NULL);
    }
    CHECK(wait(&status) > 0 && WIFSTOPPED(status) && !ptrace(PTRACE_CONT, child, 0, 0));
    while (wait(&status) > 0 && WIFSTOPPED(status) && WSTOPSIG(status) != SIGTRAP)
        ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status));
    CHECK(status == 0);
}

static void loads_quietly(void) {
    loads_words();
    _exit(0);
}

static pthread_barrier_t meeting;

static void read_and_wait(int number) {
    on_signal(number);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
}

static void *keep_trap_waiting(void *unused) {
    make(13);
    raise(SIGUSR1);
    return unused;
}

/* The other thread's trap is on its way when the handler is set. */
static void handles_traps_late(void) {
    pthread_t thread;
    struct sigaction action = {.sa_handler = read_and_wait};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_create(&thread, NULL, keep_trap_waiting, NULL);
    pthread_barrier_wait(&meeting);
    signal(SIGTRAP, count_trap);
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
    CHECK(!traps && signal(SIGTRAP, SIG_DFL) == count_trap);
}

int main(int argc, char **argv) {
    MODE(mistakes);
    MODE(loads_words);
    MODE(handles_traps);
    MODE(blocks_traps);
    MODE(delays_traps);
    MODE(forbids_calls);
    MODE(debugs_child);
    MODE(reads_damage);
    MODE(has_no_trap);
    MODE(execs_in_handler);
    MODE(drops_signal_stacks);
    MODE(blocks_by_syscall);
    MODE(debugs_program);
    MODE(loads_quietly);
    MODE(handles_traps_late);
    return 98;
}
