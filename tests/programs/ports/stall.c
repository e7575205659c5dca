/* stall PID: holds up an i386 collector for 0.8 s, just after a new thread of it has first set a
 * thread of the program going. The status is 0 only if that happened. */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "cpu/work.h"

#define I386_PTRACE 26

static int is_about_to_continue(pid_t tid) {
    struct __ptrace_syscall_info call;
    CHECK(ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call) > 0);
    return call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == I386_PTRACE &&
           call.entry.args[0] == PTRACE_CONT;
}

int main(int argc, char **argv) {
    pid_t pid = atoi(argv[argc - 1]), caller = 0;
    CHECK(!ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD));
    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            continue;
        if (tid == caller)
            return usleep(800000);
        int is_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
        if (is_call && is_about_to_continue(tid))
            caller = tid;
        long signal = is_call || status >> 16 ? 0 : WSTOPSIG(status);
        ptrace(tid == pid ? PTRACE_CONT : PTRACE_SYSCALL, tid, 0, signal);
    }
    return 1;
}
