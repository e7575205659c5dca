/* System calls in the registers of x86-64, and of the i386 programs that it runs. */
#pragma once

#include <sys/user.h>

#include "registers.h"
#include "tracee.h"

/* Whether the kernel says which call a stopped thread has left, and restarts it only if no handler
 * is due. If not, the words from a signal frame's sp to its pc. */
#define CALLS_ARE_CERTAIN 1
#define CALLS_SP_TO_PC 0
#define CALLS_INSTRUCTION_BYTES 2

/* Unlike a register set, these have the tracer's layout for either kind of program. */
static inline bool calls_get_registers(int tid, struct user_regs_struct *registers) {
    return !tracee_request(PTRACE_GETREGS, tid, 0, (uintptr_t)registers);
}

static inline bool calls_set_registers(int tid, const struct user_regs_struct *registers) {
    return !tracee_request(PTRACE_SETREGS, tid, 0, (uintptr_t)registers);
}

static inline void *calls_argument(enum abi abi, struct user_regs_struct *r, int index) {
    void *wide[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    void *narrow[] = {&r->rbx, &r->rcx, &r->rdx, &r->rsi, &r->rdi, &r->rbp};
    return abi == ABI_I386 ? narrow[index] : wide[index];
}

/* Returns false unless the thread has just left a call. `call` comes with its tid. */
static inline bool calls_read(struct call *call, struct user_regs_struct *r) {
    enum { NARROW_CODE = 0x23, INT_0X80 = 0x80cd };
    bool is_narrow = r->cs == NARROW_CODE;
    call->abi = is_narrow ? ABI_I386 : ABI_X86_64;
    call->number = (int32_t)r->orig_rax;
    call->result = is_narrow ? (int32_t)r->rax : (long)r->rax;
    for (int i = 0; i < CALL_ARGUMENTS; i++) {
        uint64_t argument = *(unsigned long long *)calls_argument(call->abi, r, i);
        call->arguments[i] = is_narrow ? (uint32_t)argument : argument;
    }
    call->pc = r->rip;
    call->sp = r->rsp;
    call->flags = r->eflags;
    /* The number stays while the kernel winds a call back, or enters a handler. The syscall
     * instruction puts the pc in rcx. */
    uint16_t last = 0;
    return call->number >= 0 &&
           (is_narrow ? tracee_read(call->tid, call->pc - 2, &last, 2) && last == INT_0X80
                      : r->rcx == r->rip);
}

/* With `again`, the thread will make the call, unless a handler is due: then that fails with EINTR.
 */
static inline void calls_put(const struct call *call, struct user_regs_struct *r, bool again) {
    enum { ERESTARTNOHAND = 514 };
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        *(unsigned long long *)calls_argument(call->abi, r, i) = call->arguments[i];
    r->orig_rax = call->number;
    r->rax = again ? -ERESTARTNOHAND : call->result;
    r->rip = call->pc;
    r->rsp = call->sp;
    r->eflags = call->flags;
    if (call->abi == ABI_X86_64)
        r->rcx = call->pc;
}

/* Between a job and the program's sp: here the red zone, which is left as it is. */
static inline size_t calls_bytes_above_job(const struct call *call) {
    return call->abi == ABI_X86_64 ? 128 : 0;
}

#define calls_write_above_job(call, registers) true

/* Whether a stack that has no guard page is known not to end above `address`. */
#define calls_stack_reaches(call, registers, address) ((void)(registers), true)
