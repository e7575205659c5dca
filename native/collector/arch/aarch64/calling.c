/* The frame is the kernel's struct rt_sigframe, with only the record of the FP registers. */
#include "arch/calling.h"

#include <linux/audit.h>

#include "base/register_sets.h"
#include "machine.h"

const bool calling_has_stub = true;
const uint32_t calling_audit_arch = AUDIT_ARCH_AARCH64;
const size_t calling_red_zone = 0;

#define FP_BYTES sizeof(struct user_fpsimd_struct)
enum { VECTOR_SET = 0x405, HAS_FULL_VECTORS = 1 }; /* NT_ARM_SVE, and a bit of its flags */

/* The FP registers, and then the SVE ones if the thread is using those. */
bool calling_save_extra(pid_t tid, struct extra_state *extra) {
    uint8_t *vectors = extra->bytes + FP_BYTES;
    size_t size = registers_get(tid, VECTOR_SET, vectors, sizeof extra->bytes - FP_BYTES);
    extra->size = FP_BYTES + (size > 12 && vectors[12] & HAS_FULL_VECTORS ? size : 0);
    return registers_get(tid, NT_PRFPREG, extra->bytes, FP_BYTES);
}

void calling_restore_extra(pid_t tid, const struct extra_state *extra) {
    if (extra->size == FP_BYTES ||
        !registers_set(tid, VECTOR_SET, extra->bytes + FP_BYTES, extra->size - FP_BYTES))
        registers_set(tid, NT_PRFPREG, extra->bytes, FP_BYTES);
}

void calling_read_roots(struct stopped_thread *thread) {
    registers_get(thread->tid, NT_PRFPREG, thread->vectors, sizeof thread->vectors);
    registers_get(thread->tid, NT_ARM_TLS, &thread->thread_pointer, sizeof thread->thread_pointer);
}

uint64_t calling_make_frame(uint8_t frame[CALLING_FRAME_BYTES], uint64_t top,
                            const struct user_regs_struct *registers, uint64_t mask,
                            const struct extra_state *extra) {
    enum { NO_STACK_MODE = 3, FP_MAGIC = 0x46508001 };
    struct user_fpsimd_struct saved;
    memcpy(&saved, extra->bytes, sizeof saved);
    /* An invalid mode leaves the thread's signal stack as it is. */
    ucontext_t context = {
        .uc_stack.ss_flags = NO_STACK_MODE,
        .uc_mcontext = {.sp = registers->sp, .pc = registers->pc, .pstate = registers->pstate}};
    memcpy(&context.uc_sigmask, &mask, sizeof mask);
    memcpy(context.uc_mcontext.regs, registers->regs, sizeof registers->regs);
    uint32_t head[4] = {FP_MAGIC, sizeof head + sizeof saved.vregs, saved.fpsr, saved.fpcr};
    uint8_t *record = (uint8_t *)context.uc_mcontext.__reserved;
    memcpy(record, head, sizeof head);
    memcpy(record + sizeof head, saved.vregs, sizeof saved.vregs);

    uint64_t address = ALIGN_DOWN(top - sizeof(siginfo_t) - sizeof context, 16);
    memset(frame, 0, top - address);
    memcpy(frame + sizeof(siginfo_t), &context, sizeof context);
    return address;
}

void calling_aim(struct user_regs_struct *registers, uint64_t pc, uint64_t sp, uint64_t mailbox,
                 const uint64_t arguments[3]) {
    enum { BRANCH_TYPE = 0xc00 };
    registers->pc = pc;
    registers->sp = sp;
    registers->regs[19] = mailbox;
    memcpy(registers->regs, arguments, 3 * sizeof *arguments);
    registers->pstate &= ~BRANCH_TYPE;
}

uint64_t calling_pc(const struct user_regs_struct *registers) {
    return registers->pc;
}

uint64_t calling_sp(const struct user_regs_struct *registers) {
    return registers->sp;
}

static bool is_call_at(pid_t tid, uint64_t address) {
    uint32_t word = 0;
    read_memory(tid, address, &word, sizeof word);
    return word == INSTRUCTION_SVC;
}

/* The kernel has wound a call that is to restart back to its instruction. */
struct stopped_call calling_stopped_in(pid_t tid, const struct user_regs_struct *registers) {
    bool restarts = is_call_at(tid, registers->pc);
    long number = restarts || is_call_at(tid, registers->pc - 4) ? (long)registers->regs[8] : -1;
    return (struct stopped_call){number, registers->regs[1], restarts && number != SYS_clone};
}

/* The kernel decides after the stop. */
bool calling_restart_afresh(struct user_regs_struct *registers) {
    (void)registers;
    return false;
}

bool calling_has_shadow_stack(pid_t tid) {
    enum { GUARDED_STACK_SET = 0x410 }; /* NT_ARM_GCS, whose first word is what is enabled */
    uint64_t state[3] = {0};
    return registers_get(tid, GUARDED_STACK_SET, state, sizeof state) && state[0] & 1;
}
