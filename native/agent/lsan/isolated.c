#include "isolated.h"

#include <linux/filter.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "base/sandbox.h"
#include "image/image.h"
#include "world/memory.h"
#include "world/world.h"

#define PAUSE_US 100
#define PATIENCE_US 3000000

#ifdef __NR_mmap2
#define MAP_CALL __NR_mmap2
#else
#define MAP_CALL __NR_mmap
#endif

#define ALLOW(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* What is left is enough to build a string on the heap. */
static bool forbid_calls(void) {
    static struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), ALLOW(__NR_brk),
        ALLOW(__NR_munmap), ALLOW(__NR_exit), ALLOW(__NR_exit_group),
        /* There is nobody to wake, and libc takes a failure to do so for fatal. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_futex, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MAP_CALL, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_SHARED, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
    struct sock_fprog program = {COUNT_OF(code), code};
    return !SYS(prctl, PR_SET_NO_NEW_PRIVS, 1) &&
           !SYS(prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static bool protect_shared_memory(const char *except) {
    char buffer[512];
    struct lines maps;
    if (!lines_open(&maps, PROC_SELF "maps", buffer, sizeof buffer))
        return false;
    bool done = true;
    for (struct proc_mapping it; proc_next_mapping(&maps, &it);)
        if (it.shared && it.writable && it.begin != (uintptr_t)except)
            done &= !SYS(mprotect, it.begin, it.end - it.begin, PROT_READ);
    lines_close(&maps);
    return done && !maps.error;
}

/* Returns the copy's exit status. */
static int answer(text_function *function, char *text, size_t size) {
    *image = (struct image){.ticket = TICKET_OFF, .pid = SYS(getpid), .is_copy = true};
    sys_block_signals(); /* so a fault ends the copy, and runs no crash handler of the program's */
    SYS(prctl, PR_SET_NAME, SCAN_HELPER_NAME);
    SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (!protect_shared_memory(text) || SYS(prctl, PR_SET_DUMPABLE, 0) || !forbid_calls())
        return 1;
    const char *result = function();
    for (size_t i = 0; result && i < size && result[i]; i++)
        text[i] = result[i];
    return 0;
}

static bool ends_well(long copy) {
    int status = -1;
    /* The count is for a sandbox that hides the time. */
    uint64_t deadline = sys_now_ns() + PATIENCE_US * 1000ull;
    for (long waited = 0; waited < PATIENCE_US && sys_now_ns() < deadline; waited += PAUSE_US) {
        if (SYS(wait4, copy, &status, __WALL | WNOHANG))
            return !status;
        sys_sleep_us(PAUSE_US);
    }
    SYS(kill, copy, SIGKILL);
    while (SYS(wait4, copy, NULL, __WALL) == -EINTR)
        ;
    return false;
}

bool isolated_call(text_function *function, char *text, size_t size) {
    static const long needed[] = {__NR_wait4, __NR_kill, __NR_exit};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!sandbox_allows(needed[i], (long[6]){0}))
            return false;
    if (memory_may_stall || world_children_go_elsewhere())
        return false;
    image->has_forked = true;
    /* It raises no SIGCHLD, and its end closes no descriptor, which could flush a file. */
    long copy = SYS(clone, CLONE_UNTRACED | CLONE_FILES);
    if (!copy)
        SYS(exit, answer(function, text, size));
    return copy > 0 && ends_well(copy);
}
