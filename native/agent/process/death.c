#include "death.h"

#include <linux/prctl.h>

#include "arch/stubs.h"
#include "base/deep.h"
#include "crash/crash.h"
#include "image/channel.h"
#include "image/image.h"
#include "questions.h"
#include "reaping.h"
#include "scan/scan.h"
#include "signals/actions.h"

#define STACK_BYTES (64u << 10)
#define LARGEST_SIGNAL_FRAME (64u << 10)
/* After this long the process has survived, as when a thread has set a handler at the last moment.
 */
#define DEATH_PATIENCE_MS 2000

static uint32_t now_ms(void) {
    return sys_now_ns() / 1000000 | 1;
}

void death_await(void) {
    int dying = LOAD(image->dying_thread);
    if (likely(!dying) || !image_is_mine())
        return;
    bool is_own = dying == SYS(gettid);
    for (uint32_t due; LOAD(image->dying_thread) == dying; sys_sleep_us(10000))
        if ((due = LOAD(image->death_due_ms)) && (is_own || now_ms() - due > DEATH_PATIENCE_MS) &&
            SWAP_IF(image->death_due_ms, due, 0))
            STORE(image->dying_thread, 0);
        else if (is_own)
            break;
}

/* The kernel has put the vector registers between the context and the top of the stack. */
static struct range frame_of(const ucontext_t *context) {
    uintptr_t begin = (uintptr_t)&context->uc_mcontext;
    uintptr_t sp = arch_context_registers(context).value[REGISTER_SP];
    struct range stack = {(uintptr_t)context->uc_stack.ss_sp,
                          (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size};
    uintptr_t end = range_has(stack, begin) && !range_has(stack, sp) ? stack.end : sp;
    return (struct range){begin, end - begin <= LARGEST_SIGNAL_FRAME ? end : begin};
}

static void report_and_scan(struct crash *crash) {
    if (!image_is_mine() || LOAD(segment->closed))
        return;
    bool left_call = crash_left_call(crash->context);
    struct last_moment moment = {
        .own = {.registers = arch_context_saved(crash->context, left_call),
                .thread_pointer = arch_thread_pointer()},
        /* No vector register is in use across a system call of x86's. */
        .frame =
            left_call && !ARCH_HAS_LINK_REGISTER ? (struct range){0} : frame_of(crash->context),
        .witness = CRASH_SIGNALS & SIGNAL_BIT(crash->info->si_signo) ? crash_report : NULL,
        .context = crash};
    reaping_pause(); /* for the helper that stops the threads */
    scan_at_signal(&moment);
    reaping_resume(true);
    reaping_tell_of_orphans();
    questions_before_end(false);
}

static struct crash fatal;
static const int faults[] = {SIGSEGV, SIGBUS};
static struct sys_action theirs[COUNT_OF(faults)];
static bool forbids_core; /* which stopping the threads may undo for a while */

/* Even the loader's lists may be ruined. The work is then given up, and the process dies where and
 * how it would have. Another thread's fault can wait. */
static void on_fault(int signal, siginfo_t *info, void *given) {
    ucontext_t *context = given;
    (void)info;
    if (!LOAD(image->dying_thread) || SYS(getpid) != image->pid) { /* a child, forked meanwhile */
        sys_action(signal, &theirs[signal == faults[1]], NULL);
    } else if (LOAD(image->dying_thread) != SYS(gettid)) {
        death_await();
    } else {
        if (forbids_core)
            SYS(prctl, PR_SET_DUMPABLE, 0);
        context->uc_mcontext = fatal.context->uc_mcontext;
        actions_die_on_return(fatal.info, context);
    }
}

/* The thread's signal stack still has the fatal signal's frame. Returning from that puts the stack
 * and the mask back. */
static void do_last_work(void *unused) {
    uint64_t mask = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS);
    struct sys_action ours = {
        on_fault, SA_SIGINFO | SA_ONSTACK | SYS_SA_RESTORER, arch_signal_return, {~0u, ~0u}};
    size_t installed = 0;
    (void)unused;
    image_begin();
    forbids_core = SYS(prctl, PR_GET_DUMPABLE) == 0;
    if (!SYS(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL))
        while (installed < COUNT_OF(faults) &&
               !sys_action(faults[installed], &ours, &theirs[installed]))
            installed++;
    if (installed == COUNT_OF(faults))
        SYS(rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof mask);
    report_and_scan(&fatal);
    sys_block_signals();
    while (installed--)
        sys_action(faults[installed], &theirs[installed], NULL);
}

static void before_death(const siginfo_t *info, ucontext_t *context) {
    static _Alignas(16) char stack[STACK_BYTES] SPARSE;
    int pid = SYS(getpid), tid = SYS(gettid);
    /* A vfork child must change nothing. */
    if (pid <= 0 || tid <= 0 || image == &idle_image || (image->pid && image->pid != pid))
        return;
    while (!SWAP_IF(image->dying_thread, 0, tid)) {
        if (LOAD(image->dying_thread) == tid && !LOAD(image->death_due_ms))
            return;
        death_await();
    }
    fatal = (struct crash){info, context};
    arch_call_on(stack + sizeof stack, do_last_work, NULL);
    STORE(image->death_due_ms, now_ms());
}

static void before_abort_handler(void) {
    deep_call(crash_report_if_aborting, NULL);
}

void death_begin(bool scans) {
    actions_begin((struct signal_watchers){before_death, before_abort_handler}, !scans);
}
