/* The frame is the kernel's struct rt_sigframe, less the return address that a handler pops. */
#include "arch/calling.h"

#include <linux/audit.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/ucontext.h>

#include "arch/x86_frames.h"
#include "base/register_sets.h"
#include "machine.h"

const bool calling_has_stub = true;
const uint32_t calling_audit_arch = AUDIT_ARCH_X86_64;
const size_t calling_red_zone = 128;

bool calling_save_extra(pid_t tid, struct extra_state *extra) {
    return (extra->size = registers_get(tid, NT_X86_XSTATE, extra->bytes, sizeof extra->bytes)) ||
           (extra->size = registers_get(tid, NT_PRFPREG, extra->bytes, LEGACY_BYTES));
}

void calling_restore_extra(pid_t tid, const struct extra_state *extra) {
    registers_set(tid, extra->size > LEGACY_BYTES ? NT_X86_XSTATE : NT_PRFPREG, extra->bytes,
                  extra->size);
}

void calling_read_roots(struct stopped_thread *thread) {
    registers_get(thread->tid, NT_PRFPREG, thread->vectors, LEGACY_BYTES);
    thread->thread_pointer = thread->registers.fs_base;
}

static bool is_to_restart(const struct user_regs_struct *registers) {
    return (long)registers->orig_rax >= 0 && asks_for_restart(registers->rax);
}

uint64_t calling_make_frame(uint8_t frame[CALLING_FRAME_BYTES], uint64_t top,
                            const struct user_regs_struct *r, uint64_t mask,
                            const struct extra_state *extra) {
    enum { KERNEL_CONTEXT_AND_INFO = 448, RESTORES_SS = 6, NO_STACK_MODE = 3 };
    size_t size = bytes_in_use(extra);
    uint64_t extra_at = ALIGN_DOWN(top - size - MARK_BYTES, 64);
    uint64_t address = extra_at - KERNEL_CONTEXT_AND_INFO;
    bool restarts = is_to_restart(r);
    /* An invalid mode leaves the thread's signal stack as it is. */
    ucontext_t context = {
        .uc_flags = RESTORES_SS,
        .uc_stack.ss_flags = NO_STACK_MODE,
        .uc_mcontext = {{r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rdi,
                         r->rsi, r->rbp, r->rbx, r->rdx, restarts ? r->orig_rax : r->rax, r->rcx,
                         r->rsp, r->rip - 2 * restarts, r->eflags, r->cs | r->ss << 48},
                        (void *)extra_at,
                        {0}}};
    memcpy(&context.uc_sigmask, &mask, sizeof mask);
    memset(frame, 0, top - address);
    memcpy(frame, &context, offsetof(ucontext_t, uc_sigmask) + sizeof mask);
    add_extra(frame + KERNEL_CONTEXT_AND_INFO, size, extra);
    return address;
}

void calling_aim(struct user_regs_struct *registers, uint64_t pc, uint64_t sp, uint64_t mailbox,
                 const uint64_t arguments[3]) {
    registers->rip = pc;
    registers->rsp = sp;
    registers->rbx = mailbox;
    registers->rdi = arguments[0];
    registers->rsi = arguments[1];
    registers->rdx = arguments[2];
    registers->rax = 0;
    registers->orig_rax = -1;
    registers->eflags &= ~DIRECTION_FLAG;
}

uint64_t calling_pc(const struct user_regs_struct *registers) {
    return registers->rip;
}

uint64_t calling_sp(const struct user_regs_struct *registers) {
    return registers->rsp;
}

struct stopped_call calling_stopped_in(pid_t tid, const struct user_regs_struct *registers) {
    (void)tid;
    return (struct stopped_call){MAX((long)registers->orig_rax, -1), registers->rsi,
                                 is_to_restart(registers) &&
                                     (long)registers->rax != -ERESTARTNOINTR};
}

bool calling_restart_afresh(struct user_regs_struct *registers) {
    if (!is_to_restart(registers) || (long)registers->rax != -ERESTART_RESTARTBLOCK)
        return false;
    registers->rax = -ERESTARTNOHAND;
    return true;
}

bool calling_has_shadow_stack(pid_t tid) {
    enum { SHADOW_STACK_SET = 0x204 }; /* NT_X86_SHSTK, which only a thread with one has */
    uint64_t pointer;
    return registers_get(tid, SHADOW_STACK_SET, &pointer, sizeof pointer);
}
