#include "loan.h"

#include <sched.h>
#include <string.h>
#include <time.h>

#include "base/register_sets.h"
#include "ptrace/seize.h"

/* A fault that is blocked would reset its handler. No program has this very mask, so it also tells
 * whether the thread is still in our code. */
#define OUR_MASK                                                                             \
    ~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | \
      SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))
#define GET_RSEQ_CONFIGURATION 0x420f /* missing from older headers */
#define SPIN_NS (MILLISECOND_NS / 5)
#define INTERRUPT_PATIENCE_NS (2 * SECOND_NS)

/* The kernel breaks off a restartable sequence only if the thread goes on inside it. */
static bool is_in_sequence(const struct stopped_thread *thread) {
    uint64_t area[3] = {0}, current = 0, sequence[4] = {0};
    ptrace(GET_RSEQ_CONFIGURATION, thread->tid, sizeof area, area);
    return *area && read_memory(thread->tid, *area + 8, &current, sizeof current) && current &&
           read_memory(thread->tid, current, sequence, sizeof sequence) &&
           calling_pc(&thread->registers) - sequence[1] < sequence[2];
}

/* One of io_uring's workers has no registers. */
bool loan_is_possible(const struct held *thread) {
    return thread->state.stopped && !thread->state.signal && calling_pc(&thread->state.registers) &&
           !is_in_sequence(&thread->state);
}

static long exchange_mask(int request, pid_t tid, uint64_t *mask) {
    return ptrace(request, tid, sizeof *mask, mask);
}

bool loan_begin(struct loan *loan, struct hold *hold, uint64_t top) {
    static uint8_t frame[CALLING_FRAME_BYTES], seen[CALLING_FRAME_BYTES];
    const struct stopped_thread *thread = &hold->threads->state;
    loan->hold = hold;
    loan->tid = thread->tid;
    loan->state = LOAN_STOPPED;
    if (exchange_mask(PTRACE_GETSIGMASK, loan->tid, &loan->mask) || loan->mask == OUR_MASK ||
        !calling_save_extra(loan->tid, &loan->extra))
        return false;
    loan->frame = calling_make_frame(frame, top, &thread->registers, loan->mask, &loan->extra);
    /* After an exec it may have privileges, while another process keeps its old memory alive. So
     * the frame must show in its present memory, and any later exec must stop it. */
    size_t size = top - loan->frame;
    return !ptrace(PTRACE_SETOPTIONS, loan->tid, 0, (long)PTRACE_O_TRACEEXEC) &&
           hold_write(hold, loan->frame, frame, size) &&
           read_memory(loan->tid, loan->frame, seen, size) == size && !memcmp(frame, seen, size);
}

/* The registers change first and go back last, so the frame covers every moment in between. */
bool loan_start(struct loan *loan, uint64_t pc, uint64_t mailbox, const uint64_t arguments[3]) {
    struct user_regs_struct registers = loan->hold->threads->state.registers;
    loan->has_faulted = false;
    calling_aim(&registers, pc, loan->frame, mailbox, arguments);
    if (loan->state != LOAN_STOPPED ||
        !registers_set(loan->tid, NT_PRSTATUS, &registers, sizeof registers) ||
        exchange_mask(PTRACE_SETSIGMASK, loan->tid, &(uint64_t){OUR_MASK}))
        return false;
    loan_continue(loan);
    return loan->state == LOAN_RUNNING;
}

void loan_continue(struct loan *loan) {
    loan->state = ptrace(PTRACE_CONT, loan->tid, 0, 0) ? LOAN_LOST : LOAN_RUNNING;
}

/* If we were slow, it has gone back by itself. */
static bool is_still_ours(const struct loan *loan) {
    uint64_t mask = 0;
    exchange_mask(PTRACE_GETSIGMASK, loan->tid, &mask);
    return mask == OUR_MASK;
}

static bool is_own_fault(const struct loan *loan, int signal) {
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, loan->tid, 0, &info);
    return signal != SIGSTOP && info.si_code > 0 && !loan->handles_faults && is_still_ours(loan);
}

/* Deals with a stop or an exit, if there has been one. A fault of our code's is exchanged for a
 * plain stop, since the tracer's exit would deliver it; whatever else comes is passed on. */
static void attend(struct loan *loan, bool wants_stop) {
    siginfo_t info = seized_peek(loan->tid, loan->hold->pid);
    if (!info.si_pid)
        return;
    int signal = info.si_status >> 8 ? 0 : info.si_status;
    if (info.si_code != CLD_TRAPPED) {
        loan->state = LOAN_LOST;
    } else if (info.si_status >> 8 == PTRACE_EVENT_EXEC) {
        loan->state = LOAN_STOPPED;
        loan_abandon(loan);
    } else if (signal && is_own_fault(loan, signal)) {
        loan->has_faulted = true;
        ptrace(PTRACE_INTERRUPT, loan->tid, 0, 0);
        ptrace(PTRACE_CONT, loan->tid, 0, 0);
    } else if (!signal && (wants_stop || loan->has_faulted)) {
        loan->state = LOAN_STOPPED;
    } else {
        ptrace(PTRACE_CONT, loan->tid, 0, (long)signal);
        if (wants_stop)
            ptrace(PTRACE_INTERRUPT, loan->tid, 0, 0);
    }
}

bool loan_interrupt(struct loan *loan) {
    if (loan->state != LOAN_RUNNING)
        return loan->state == LOAN_STOPPED;
    if (ptrace(PTRACE_INTERRUPT, loan->tid, 0, 0))
        loan->state = LOAN_LOST;
    for (uint64_t deadline = now_ns() + INTERRUPT_PATIENCE_NS;
         attend(loan, true), loan->state == LOAN_RUNNING && now_ns() < deadline;)
        seized_wait(MILLISECOND_NS);
    if (loan->state == LOAN_STOPPED && !is_still_ours(loan)) {
        hold_resume_call(loan->hold, loan->tid, 0);
        loan_abandon(loan);
    }
    return loan->state == LOAN_STOPPED;
}

enum loan_outcome loan_await(struct loan *loan, uint64_t done, uint64_t patience_ns) {
    for (uint64_t began = now_ns(), word = 0;;) {
        attend(loan, false);
        if (loan->state != LOAN_RUNNING || !hold_read(loan->hold, done, &word, sizeof word))
            return LOAN_FAILED;
        if (word)
            return loan_interrupt(loan) ? LOAN_DONE : LOAN_FAILED;
        uint64_t waited = now_ns() - began;
        if (waited > patience_ns)
            return LOAN_WAITING;
        if (waited < SPIN_NS)
            sched_yield();
        else
            seized_wait(MIN(waited / 16, MILLISECOND_NS));
    }
}

void loan_abandon(struct loan *loan) {
    if (loan->state == LOAN_STOPPED)
        ptrace(PTRACE_DETACH, loan->tid, 0, 0);
    loan->state = LOAN_LOST;
}

void loan_end(struct loan *loan) {
    const struct user_regs_struct *registers = &loan->hold->threads->state.registers;
    if (loan->state != LOAN_STOPPED) {
        hold_forget_first(loan->hold);
        return;
    }
    calling_restore_extra(loan->tid, &loan->extra);
    exchange_mask(PTRACE_SETSIGMASK, loan->tid, &loan->mask);
    registers_set(loan->tid, NT_PRSTATUS, registers, sizeof *registers);
}
