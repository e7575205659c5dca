#include "stops.h"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "machine.h"
#include "procfs.h"
#include "samples.h"
#include "seize.h"
#include "unwind/narrow.h"

#define COPIED_BYTES (64u << 10)

static struct request {
    pid_t tid, pid;
    uint64_t weight;
} *requests;
static size_t request_count, request_capacity;
static struct stack stack;

void stops_reap_the_killed(void) {
    for (size_t i = 0; i < request_count; i++)
        seized_peek(requests[i].tid, requests[i].pid);
}

static void add_other_abi_sample(struct thread *thread, uint64_t weight) {
    stack.count = 0;
    stack.ending = ENDING_OTHER_ABI;
    samples_add(VIEW_CPU, thread, now_ns(), weight, &stack);
}

static void add_request(struct request request) {
    ptrace(PTRACE_INTERRUPT, request.tid, 0, 0);
    RESERVE(requests, request_capacity, request_count + 1);
    requests[request_count++] = request;
}

void stop_adopt(pid_t tid, pid_t pid) {
    add_request((struct request){tid, pid, 0});
}

int stop_request(struct thread *thread) {
    if (thread->is_seized)
        return 0;
    /* We could neither unwind its stack nor restart a call that the stop broke off. */
    if (!WALKS_NARROW && procfs_runs_other_abi(thread->tid)) {
        add_other_abi_sample(thread, thread->owed_ns);
    } else {
        if (request_count && seized_wait(0))
            stops_collect(0);
        int error = seize(thread->tid, request_count ? stops_reap_the_killed : NULL);
        if (error)
            return error;
        add_request((struct request){thread->tid, thread->process->pid, thread->owed_ns});
        thread->is_seized = true;
        thread->refusals = 0;
    }
    thread->owed_ns = 0;
    return 0;
}

static struct thread *forget(size_t index) {
    struct thread *thread = thread_find(requests[index].tid);
    if (thread)
        thread->is_seized = false;
    requests[index] = requests[--request_count];
    return thread;
}

/* `stop` is a signal that was about to be delivered, or has a ptrace event above it. */
static bool release(pid_t tid, int stop) {
    return !ptrace(PTRACE_DETACH, tid, 0, (long)(stop >> 8 ? 0 : stop));
}

static void sample_and_release(size_t index, int stop) {
    static uint8_t copy[COPIED_BYTES];
    struct request request = requests[index];
    struct user_regs_struct registers = {0};
    struct iovec buffer = {&registers, sizeof registers};
    struct snapshot snapshot = {request.tid, .stack = copy};
    bool has_registers = !ptrace(PTRACE_GETREGSET, request.tid, NT_PRSTATUS, &buffer);
    bool is_native = has_registers && buffer.iov_len == sizeof registers;
    bool restarts = seized_stop_is_our_doing(request.tid, stop);
    snapshot.is_other_abi = WALKS_NARROW && has_registers && !is_native &&
                            narrow_read_stopped(request.tid, &registers, restarts);
    if (is_native || snapshot.is_other_abi) {
        snapshot_set_stopped(&snapshot, &registers);
        if (is_native && restarts && machine_restart_syscall(request.tid, &registers))
            ptrace(PTRACE_SETREGSET, request.tid, NT_PRSTATUS, &buffer);
        snapshot.size =
            read_memory(request.tid, snapshot.registers.value[REGISTER_SP], copy, sizeof copy);
    }
    if (!release(request.tid, stop)) /* it has been killed since, and is still ours to reap */
        return;

    struct thread *thread = forget(index);
    if (thread && (is_native || snapshot.is_other_abi)) {
        stack.count = 0;
        thread_walk(thread, &snapshot, &stack);
        samples_add(VIEW_CPU, thread, now_ns(), request.weight, &stack);
    } else if (thread && has_registers) {
        add_other_abi_sample(thread, request.weight);
    }
}

/* A thread that execs takes the main thread's number, perhaps before it could be asked to stop. */
static void follow_renumbering(size_t index) {
    pid_t pid = requests[index].pid;
    forget(index);
    for (size_t i = 0; i < request_count; i++)
        if (requests[i].tid == pid)
            return;
    if (!ptrace(PTRACE_INTERRUPT, pid, 0, 0))
        requests[request_count++] = (struct request){pid, pid, 0};
}

static void check_on(size_t index) {
    struct request *request = &requests[index];
    siginfo_t info = seized_peek(request->tid, request->pid);
    if (info.si_pid && info.si_code == CLD_TRAPPED)
        sample_and_release(index, info.si_status);
    else if (ptrace(PTRACE_INTERRUPT, request->tid, 0, 0)) /* it has gone, or made an exec */
        follow_renumbering(index);
}

bool stops_collect(uint64_t patience) {
    for (uint64_t deadline = now_ns() + patience, now;;) {
        for (size_t i = request_count; i--;)
            check_on(i);
        if (!request_count || (now = now_ns()) >= deadline)
            return request_count;
        seized_wait(deadline - now);
    }
}

bool stop_claim(pid_t tid, int stop) {
    if (ptrace(PTRACE_GETEVENTMSG, tid, 0, &(unsigned long){0}))
        return false;
    for (size_t i = 0; i < request_count; i++) {
        if (requests[i].tid == tid) {
            sample_and_release(i, stop);
            return true;
        }
    }
    return release(tid, stop); /* under a number that it took in an exec */
}
