#include "calls.h"

#include <signal.h>
#include <sys/syscall.h>

#include "finisher.h"

#define CALL_NUMBER_SET 0x404 /* NT_ARM_SYSTEM_CALL */

/* From Linux 5.3 the kernel lists a call's arguments at a stop for seccomp, and it takes the kind
 * of a stop from its siginfo. */
static bool ask_for_first_argument(int tid, uintptr_t *argument) {
    enum { GET_CALL_INFO = 0x420e, FOR_SECCOMP = 3, SECCOMP_STOP = SIGTRAP | 7 << 8 };
    siginfo_t real, pretended = {.si_signo = SIGTRAP, .si_code = SECCOMP_STOP};
    uint64_t info[5] = {0}; /* its kind, pc, sp, the number, and the first argument */
    if (tracee_request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&real) ||
        tracee_request(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)&pretended))
        return false;
    tracee_request(GET_CALL_INFO, tid, sizeof info, (uintptr_t)info);
    tracee_request(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)&real);
    *argument = info[4];
    return (uint8_t)*info == FOR_SECCOMP;
}

/* Before that, /proc gives them while the thread counts as being in a call. */
static bool read_first_argument(int tid, int number, uintptr_t *argument) {
    char text[64];
    tracee_registers(PTRACE_SETREGSET, tid, CALL_NUMBER_SET, &number, sizeof number);
    tracee_read_proc(tid, "syscall", text, sizeof text);
    tracee_registers(PTRACE_SETREGSET, tid, CALL_NUMBER_SET, &(int){-1}, sizeof number);
    const char *at = text;
    while (*at && *at++ != 'x')
        ;
    for (*argument = 0; *at && *at != ' '; at++)
        *argument = *argument << 4 | (*at <= '9' ? *at - '0' : *at - 'a' + 10);
    return *text != '-' && *at;
}

/* The call's result has taken the place of its first argument. */
bool calls_read(struct call *call, const struct user_regs_struct *r) {
    uint32_t last = 0;
    *call = (struct call){call->tid,   ABI_AARCH64, r->regs[8],        r->regs[0],
                          .pc = r->pc, .sp = r->sp, .flags = r->pstate};
    for (int i = 1; i < CALL_ARGUMENTS; i++)
        call->arguments[i] = r->regs[i];
    return tracee_read(call->tid, r->pc - sizeof last, &last, sizeof last) &&
           last == INSTRUCTION_SVC &&
           (ask_for_first_argument(call->tid, call->arguments) ||
            read_first_argument(call->tid, call->number, call->arguments)) &&
           (long)call->arguments[0] != -1; /* which the finisher leaves */
}

void calls_put(const struct call *call, struct user_regs_struct *r, bool again) {
    for (int i = 1; i < CALL_ARGUMENTS; i++)
        r->regs[i] = call->arguments[i];
    r->regs[0] = again ? call->arguments[0] : (uintptr_t)call->result;
    r->regs[8] = call->number;
    r->pc = call->pc - (again ? CALLS_INSTRUCTION_BYTES : 0);
    r->sp = call->sp;
    r->pstate = call->flags;
}

/* With a guarded control stack, a return through a frame that no signal has made is fatal. */
static bool has_shadow_stack(int tid) {
    enum { GUARDED_STACK_SET = 0x410 };
    uint64_t state[3];
    return tracee_registers(PTRACE_GETREGSET, tid, GUARDED_STACK_SET, state, sizeof state) &&
           state[0] & 1;
}

bool calls_write_above_job(const struct call *call, const struct user_regs_struct *registers) {
    enum { GET_MASK = 0x420a, NO_STACK_MODE = 3, VECTORS = 64, FP_MAGIC = 0x46508001 };
    uintptr_t frame[FRAME_WORDS] = {0}, fp[VECTORS + 2], *record = frame + FRAME_RECORD;
    struct call signal_return = {call->tid, ABI_AARCH64, SYS_rt_sigreturn, .pc = call->pc};
    if (has_shadow_stack(call->tid) || !tracee_may_call(&signal_return) ||
        tracee_request(GET_MASK, call->tid, sizeof *frame, (uintptr_t)&frame[FRAME_MASK]) ||
        !tracee_registers(PTRACE_GETREGSET, call->tid, NT_PRFPREG, fp, sizeof fp))
        return false;
    frame[FRAME_STACK_MODE] = NO_STACK_MODE; /* which leaves the thread's signal stack as it is */
    frame[FRAME_REGISTERS - 1] = JOB_MAGIC;
    __builtin_memcpy(frame + FRAME_REGISTERS, registers, sizeof *registers);
    record[0] = FP_MAGIC | (uint64_t)sizeof fp << 32;
    record[1] = fp[VECTORS];
    __builtin_memcpy(record + 2, fp, VECTORS * sizeof *fp);
    return call_write_words(call, call->sp - sizeof frame, frame, FRAME_WORDS);
}

/* Go keeps less room below sp than that frame needs. Its x28 leads to the stack's two ends. */
bool calls_stack_reaches(const struct call *call, const struct user_regs_struct *registers,
                         uintptr_t address) {
    uintptr_t ends[2];
    return !tracee_read(call->tid, registers->regs[28], ends, sizeof ends) ||
           !(address < ends[0] && ends[0] < call->sp && call->sp < ends[1]);
}
