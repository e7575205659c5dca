#include "crash.h"

#include "base/proc.h"
#include "base/text.h"
#include "errors/report.h"
#include "place.h"
#include "unwind/full.h"

/* How far from the signal its sender's frames are looked at. */
#define HANDLER_FRAMES 256
#define RAISE_FRAMES 6
#define TERMINATE_FRAMES 16

struct inquest {
    const struct crash *crash;
    struct error_facts facts;
    struct registers at;
    char message[ERROR_TEXT_BYTES];
    char exception[ERROR_TEXT_BYTES];
};

bool crash_left_call(const ucontext_t *context) {
    uintptr_t pc = arch_context_registers(context).pc;
    return sys_readable(pc - 8) && arch_context_left_call(context);
}

/* Looks at some frames for one in an exported function of this name, and moves out to it. Returns
 * its object, or NULL. */
static const struct link_map *find_caller(struct registers *from, const char *name, int frames) {
    struct unwinder unwinder;
    unwinder_init(&unwinder);
    unwinder.registers = *from;
    for (struct rule rule; frames--;) {
        uintptr_t call = arch_code_address(unwinder.registers.pc) - 2;
        const struct link_map *object = object_at(call);
        const ElfW(Sym) *symbol = object ? object_lookup(object, name) : NULL;
        if (symbol && call - object->l_addr - (symbol->st_value & ~1) < symbol->st_size) {
            *from = unwinder.registers;
            return object;
        }
        if (!unwinder_step(&unwinder, &rule))
            break;
    }
    return NULL;
}

/* The C++ runtime, if it has ended the program. Not every way there leads through std::terminate,
 * but its usual handler calls abort itself. */
static const struct link_map *find_terminator(struct registers at) {
    struct unwinder unwinder;
    struct rule rule;
    unwinder_init(&unwinder);
    unwinder.registers = at;
    const struct link_map *runtime = find_caller(&at, "_ZSt9terminatev", TERMINATE_FRAMES);
    if (runtime || !find_caller(&unwinder.registers, "abort", RAISE_FRAMES))
        return runtime;
    runtime = unwinder_step(&unwinder, &rule)
                  ? object_at(arch_code_address(unwinder.registers.pc) - 2)
                  : NULL;
    return runtime != object_first() ? runtime : NULL;
}

/* Moves out to where an earlier signal struck, if this is in that one's handler. */
static bool leave_handler(struct registers *at) {
    struct unwinder unwinder;
    struct rule rule;
    unwinder_init(&unwinder);
    unwinder.registers = *at;
    for (int depth = 0; depth < HANDLER_FRAMES && unwinder_step(&unwinder, &rule); depth++) {
        if (unwinder.registers.interrupted) {
            *at = unwinder.registers;
            return true;
        }
    }
    return false;
}

static bool leave_abort_handler(struct registers *at) {
    struct registers outer = *at;
    if (!leave_handler(&outer))
        return false;
    struct registers further = outer;
    bool is_aborting = find_caller(&further, "abort", RAISE_FRAMES);
    *at = is_aborting ? outer : *at;
    return is_aborting;
}

/* A call through a bad pointer has left no frame, only its return address. */
static void leave_bad_call(struct registers *at) {
    uintptr_t *sp = &at->value[REGISTER_SP];
    if (ARCH_HAS_LINK_REGISTER) {
        at->pc = at->value[REGISTER_RA];
    } else if (sys_readable(*sp)) {
        at->pc = *(const uintptr_t *)*sp;
        *sp += sizeof *sp;
    }
    at->interrupted = false;
}

static void copy_text(char to[ERROR_TEXT_BYTES], const char *from) {
    for (size_t i = 0; from && i < ERROR_TEXT_BYTES - 1; i++)
        if (((!i || (uintptr_t)(from + i) % page_size == 0) &&
             !sys_readable(ALIGN_DOWN((uintptr_t)(from + i), 8))) ||
            !(to[i] = from[i]))
            break;
}

static void describe_abort(struct inquest *inquest) {
    const struct link_map *libc = definition_after_agent(LIBC_MARK).object;
    const ElfW(Sym) *symbol = libc ? object_lookup(libc, "__abort_msg") : NULL;
    const char *last_words = symbol ? *(const char **)(libc->l_addr + symbol->st_value) : NULL;
    if (last_words)
        copy_text(inquest->message, last_words + sizeof(unsigned)); /* after their size */

    const struct link_map *runtime = find_terminator(inquest->at);
    symbol = runtime ? object_lookup(runtime, "__cxa_current_exception_type") : NULL;
    const char *const *type =
        symbol ? ((const char *const *(*)(void))(runtime->l_addr + symbol->st_value))() : NULL;
    if (type) /* a std::type_info, in which a star marks a local type */
        copy_text(inquest->exception, type[1] + (*type[1] == '*'));
}

/* A handler of the program's may have raised the signal again. The kernel still knows the fault. */
static bool find_first_fault(struct inquest *inquest) {
    const ucontext_t *context = inquest->crash->context;
    return !crash_left_call(context) || leave_handler(&inquest->at);
}

/* Or it may have aborted. SIGSEGV is then still blocked. */
static bool find_handled_fault(struct inquest *inquest) {
    const ucontext_t *context = inquest->crash->context;
    return !*inquest->message && !*inquest->exception && arch_fault_access(context) &&
           *(const unsigned long *)&context->uc_sigmask & SIGNAL_BIT(SIGSEGV) &&
           leave_handler(&inquest->at);
}

static void describe(struct inquest *inquest) {
    const siginfo_t *info = inquest->crash->info;
    const ucontext_t *context = inquest->crash->context;
    struct error_facts *facts = &inquest->facts;
    int signal = info->si_signo;
    bool is_sent = info->si_code <= 0, is_own = !is_sent || info->si_pid == SYS(getpid);
    facts->sender = is_own ? 0 : info->si_pid;
    if (signal == SIGTRAP && info->si_code == SI_KERNEL)
        inquest->at.interrupted = false; /* x86's has already passed its instruction */
    if (signal == SIGABRT && is_own) {
        leave_abort_handler(&inquest->at);
        describe_abort(inquest);
    }
    if (!is_own ||
        (signal == SIGABRT ? !find_handled_fault(inquest) : is_sent && !find_first_fault(inquest)))
        return;
    if (signal != SIGSEGV && signal != SIGBUS && signal != SIGABRT)
        return;
    facts->access = arch_fault_access(context);
    if (is_sent ? !facts->access : info->si_code == SI_KERNEL)
        return; /* as for an address that no page could have */
    facts->address = is_sent ? arch_fault_address(context) : (uintptr_t)info->si_addr;
    if (facts->address == (inquest->at.pc & ~(uintptr_t)CODE_MODE_BIT)) {
        facts->access = ACCESS_EXECUTE;
        leave_bad_call(&inquest->at);
    }
    place_describe(facts, &inquest->at);
}

static void report_own(const struct inquest *inquest) {
    errors_report_crash(&inquest->facts, &inquest->at, inquest->message, inquest->exception);
}

static void report_thread(const struct stopped_thread *thread) {
    char path[TASK_PATH_BYTES], buffer[32];
    struct lines lines;
    const char *name = NULL;
    if (lines_open(&lines, world_task_file(path, thread->tid, "comm"), buffer, sizeof buffer)) {
        name = lines_next(&lines);
        lines_close(&lines);
    }
    struct registers at = arch_stopped_registers(&thread->registers);
    errors_report_thread(thread->tid, name ? name : "", &at, CAUSE_NONE);
}

/* A recursion may be too deep for one record, and then who began it is the part that is cut. */
static void report_outermost(struct registers at) {
    enum { STRIDE = 32, DEEPEST = 1 << 20 };
    struct registers marks[2] = {at, at};
    struct unwinder unwinder;
    struct rule rule;
    unwinder_init(&unwinder);
    unwinder.registers = at;
    unsigned depth = 0;
    while (depth < DEEPEST && unwinder_step(&unwinder, &rule))
        if (++depth % STRIDE == 0)
            marks[depth / STRIDE % 2] = unwinder.registers;
    if (depth > STACK_MAX_FRAMES && depth < DEEPEST)
        errors_report_thread(SYS(gettid), "", &marks[(depth / STRIDE + 1) % 2], CAUSE_NONE);
}

void crash_report(const struct world *world, enum cause cause, void *crash) {
    struct inquest inquest = {.crash = crash};
    inquest.facts.signal = inquest.crash->info->si_signo;
    inquest.facts.code = inquest.crash->info->si_code;
    inquest.at = arch_context_registers(inquest.crash->context);
    describe(&inquest);
    report_own(&inquest);
    if (inquest.facts.place == PLACE_STACK_END)
        report_outermost(inquest.at);
    if (cause)
        errors_report_thread(0, "", NULL, cause);
    for (size_t i = 0; !cause && i < world->count; i++)
        if (world->threads[i].stopped)
            report_thread(&world->threads[i]);
}

void crash_report_if_aborting(void *unused) {
    struct inquest inquest = {.facts = {.signal = SIGABRT, .code = SI_TKILL}};
    (void)unused;
    arch_capture(&inquest.at);
    if (!leave_abort_handler(&inquest.at))
        return;
    describe_abort(&inquest);
    report_own(&inquest);
}
