#include "seccomp.h"

#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "arch/calling.h"
#include "base/procfs.h"
#include "bpf.h"
#include "machine.h"

#define GENERATIONS 32

/* Before Linux 5.9 there is only the mode. */
long seccomp_count(pid_t tid) {
    long mode = procfs_status_number(tid, "Seccomp", 0);
    return mode == SECCOMP_MODE_FILTER ? procfs_status_number(tid, "Seccomp_filters", 1) : -mode;
}

static pid_t parent_of(pid_t pid) {
    struct proc_stat stat;
    return procfs_stat(pid, 0, &stat) ? stat.parent : 0;
}

/* What a runtime starts in a container has no parent there, and has the filters of its pid 1. */
static pid_t common_ancestor(pid_t pid) {
    for (int ours = getpid(), i = 0; ours > 0 && i < GENERATIONS; ours = parent_of(ours), i++)
        for (int theirs = pid, j = 0; theirs > 0 && j < GENERATIONS;
             theirs = parent_of(theirs), j++)
            if (theirs == ours)
                return ours;
    return 1;
}

/* A tracer that has filters cannot read any. But we live with those that we have in common. */
bool seccomp_is_shared(long count, pid_t pid) {
    return count <= seccomp_count(getpid()) && count <= seccomp_count(common_ancestor(pid));
}

bool seccomp_allows(const struct call *call) {
    long count = seccomp_count(call->tid), index = 0, length;
    if (count <= 0 || seccomp_is_shared(count, call->tid))
        return count >= 0;
    struct seccomp_data data = {call->number, calling_audit_arch, call->pc, {0}};
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        data.args[i] = call->arguments[i];
    struct sock_filter *code = allocate(BPF_MAXINSNS * sizeof *code);
    while ((length = ptrace(GET_FILTER, call->tid, index, code)) > 0 &&
           bpf_lets_through(bpf_action(code, length, &data)))
        index++;
    free(code);
    return index && length <= 0 && call->abi == MACHINE_ABI;
}
