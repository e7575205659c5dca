#include "stops.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "machine.h"
#include "samples.h"

#define COPIED_BYTES (64u << 10)

static struct request {
    pid_t tid;
    uint64_t weight;
} *requests;
static size_t request_count, request_capacity;

int stop_request(struct thread *thread) {
    if (thread->is_seized)
        return 0;
    if (ptrace(PTRACE_SEIZE, thread->tid, 0, 0))
        return errno;
    ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    RESERVE(requests, request_capacity, request_count + 1);
    requests[request_count++] = (struct request){thread->tid, thread->owed_ns};
    thread->is_seized = true;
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
static void sample_and_release(size_t index, int stop) {
    static const uint8_t order[] = MACHINE_PTRACE_ORDER;
    static uint8_t copy[COPIED_BYTES];
    static struct stack stack;
    struct request request = requests[index];
    union {
        struct user_regs_struct named;
        uint64_t words[sizeof(struct user_regs_struct) / 8];
    } registers = {0};
    struct iovec buffer = {&registers, sizeof registers};
    struct snapshot snapshot = {request.tid, .stack = copy};
    bool has_registers = !ptrace(PTRACE_GETREGSET, request.tid, NT_PRSTATUS, &buffer);
    bool is_native = has_registers && buffer.iov_len == sizeof registers;
    if (is_native) {
        snapshot_set_registers(&snapshot, registers.words, order);
        snapshot.size =
            read_memory(request.tid, snapshot.registers.value[REGISTER_SP], copy, sizeof copy);
        /* A stop by job control breaks off calls with or without us. */
        if (stop == (PTRACE_EVENT_STOP << 8 | SIGTRAP) || !(stop >> 8))
            if (machine_restart_syscall(request.tid, &registers.named))
                ptrace(PTRACE_SETREGSET, request.tid, NT_PRSTATUS, &buffer);
    }
    ptrace(PTRACE_DETACH, request.tid, 0, (long)(stop >> 8 ? 0 : stop));

    struct thread *thread = forget(index);
    if (!thread || !has_registers)
        return;
    stack.count = 0;
    stack.ending = ENDING_OTHER_ABI;
    if (is_native)
        thread_walk(thread, &snapshot, &stack);
    samples_add(VIEW_CPU, thread, now_ns(), request.weight, &stack);
}

/* A thread that execs takes the main thread's number, and stops under that. */
static void follow_renumbering(size_t index) {
    struct thread *thread = thread_find(requests[index].tid);
    pid_t pid = thread ? thread->process->pid : 0;
    forget(index);
    if (pid && pid != thread->tid && !ptrace(PTRACE_INTERRUPT, pid, 0, 0))
        requests[request_count++] = (struct request){pid, 0};
}

bool stops_collect(uint64_t patience) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (uint64_t deadline = now_ns() + patience, now;;) {
        for (size_t i = request_count; i--;) {
            siginfo_t info = {0};
            /* An exit is left for the loop that reaps, which passes it on to the real parent. */
            if (waitid(P_PID, requests[i].tid, &info, WSTOPPED | WNOHANG | __WALL))
                follow_renumbering(i);
            else if (info.si_pid)
                sample_and_release(i, info.si_status);
        }
        if (!request_count || (now = now_ns()) >= deadline)
            return request_count;
        uint64_t left = deadline - now;
        sigtimedwait(&child, NULL, &(struct timespec){left / SECOND_NS, left % SECOND_NS});
    }
}

bool stop_claim(pid_t tid, int status) {
    for (size_t i = 0; i < request_count && WIFSTOPPED(status); i++) {
        if (requests[i].tid == tid) {
            sample_and_release(i, status >> 8);
            return true;
        }
    }
    /* Ours all the same, under a number that it took in an exec. */
    return WIFSTOPPED(status) && request_count &&
           !ptrace(PTRACE_DETACH, tid, 0, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
}
