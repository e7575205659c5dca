#include "waits.h"

#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "base/procfs.h"
#include "locks.h"
#include "machine.h"
#include "output/binaries.h"
#include "python/gil.h"
#include "samples.h"

#define ARGUMENTS 6
#define TEXT_BYTES 256
#define OTHER_ABI (MACHINE_ABI == ABI_X86_64 ? ABI_I386 : ABI_ARM)
#define LONGEST_PIECE_NS (250 * MILLISECOND_NS)

static const char *const syscall_names[] = {
#include "syscall_names.h"
};

static const uint8_t argument_registers[ARGUMENTS] = MACHINE_SYSCALL_ARGUMENTS;
static struct stack stack;

static uint32_t syscall_binary(void) {
    static uint32_t binary;
    return binary = binary ? binary : binary_add_special("[syscall]", "");
}

/* A frame that names the system call. It is -1 for a page fault or a stop by a signal. */
static uint32_t syscall_location(long number) {
    bool is_new;
    uint32_t location = location_id_noting(syscall_binary(), (uint32_t)number, &is_new);
    if (is_new && (size_t)number < COUNT_OF(syscall_names) && syscall_names[number])
        location_set_label(location, syscall_names[number]);
    return location;
}

/* It takes the place of the system call's frame, so every view of waits tells the two apart. */
static uint32_t gil_location(void) {
    bool is_new;
    uint32_t location = location_id_noting(syscall_binary(), UINT32_MAX, &is_new);
    if (is_new)
        location_set_label(location, "[GIL wait]");
    return location;
}

static bool waits_for_gil(struct thread *thread, long number, uintptr_t futex) {
    const char *name = (size_t)number < COUNT_OF(syscall_names) ? syscall_names[number] : NULL;
    /* A timed wait that a stop has interrupted goes on under another number. */
    if (!thread->process->python.process || !name ||
        (strncmp(name, "futex", 5) && strcmp(name, "restart_syscall")))
        return false;
    const struct python *python = thread_python(thread);
    return python && gil_has_futex(python, thread->tid, futex);
}

void wait_name_if_woken(struct thread *thread, const struct call *call, struct stack *into) {
    if ((call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAKE &&
        waits_for_gil(thread, call->number, *call->arguments))
        into->frames[into->count++] = gil_location();
}

/* What /proc shows of a blocked thread. */
struct look {
    char text[TEXT_BYTES];
    struct snapshot snapshot;
    struct call call;
};

/* The text is the call's number, its arguments unless there is no call, then sp and pc. */
static enum thread_state look_begin(struct look *look, struct thread *thread) {
    if (thread_read_proc(thread, "syscall", look->text, sizeof look->text) <= 0)
        return THREAD_UNREADABLE;
    if (*look->text == 'r')
        return THREAD_RUNNING;
    struct snapshot *snapshot = &look->snapshot;
    struct registers *registers = &snapshot->registers;
    struct call *call = &look->call;
    char *at;
    *snapshot = (struct snapshot){thread->tid, .is_still = true};
    *call = (struct call){thread->tid, .number = strtol(look->text, &at, 10)};
    for (int i = 0; call->number >= 0 && i < ARGUMENTS; i++) {
        registers->value[argument_registers[i]] = call->arguments[i] = strtoull(at, &at, 16);
        snapshot->known |= 1u << argument_registers[i];
    }
    registers->value[REGISTER_SP] = call->sp = strtoull(at, &at, 16);
    registers->pc = strtoull(at, &at, 16);
    registers->interrupted = true;
    snapshot->known |= 1u << REGISTER_SP;
    /* Another ABI numbers its calls otherwise. Only a low stack makes it worth asking. */
    snapshot->is_other_abi = !(call->sp >> 31 >> 1) && procfs_runs_other_abi(thread->tid);
    call->abi = snapshot->is_other_abi ? OTHER_ABI : MACHINE_ABI;
    return THREAD_BLOCKED;
}

static void look_at_stack(const struct look *look, struct thread *thread) {
    stack.count = 0;
    stack.ending = ENDING_ROOT;
    if (look->call.number >= 0 && !look->snapshot.is_other_abi)
        stack.frames[stack.count++] = syscall_location(look->call.number);
    if (look->snapshot.registers.pc) /* a kernel thread has none */
        thread_walk(thread, &look->snapshot, &stack);
}

static bool look_has_lasted(const struct look *look, const struct thread *thread) {
    char after[TEXT_BYTES];
    return thread_read_proc(thread, "syscall", after, sizeof after) > 0 &&
           !strcmp(look->text, after);
}

enum thread_state wait_begin(struct thread *thread, uint64_t since) {
    struct look look;
    struct sighted_lock lock = {0};
    enum thread_state state = look_begin(&look, thread);
    if (state != THREAD_BLOCKED)
        return state;
    if (options.off_cpu && !options.snapshot)
        lock_sight(&lock, &look.call);
    look_at_stack(&look, thread);
    if (!look.snapshot.is_other_abi &&
        waits_for_gil(thread, look.call.number, *look.call.arguments)) {
        *stack.frames = gil_location();
        lock = (struct sighted_lock){0};
    }
    lock_place(&lock, thread, &look.call, &stack);
    bool has_lasted = look_has_lasted(&look, thread);
    if (!has_lasted) /* it woke while we read its stack */
        stack.ending = stack.ending <= ENDING_INFERRED ? ENDING_INFERRED : ENDING_STACK_GONE;

    size_t size = stack.count * sizeof *stack.frames;
    thread->wait = allocate(sizeof *thread->wait + size);
    *thread->wait = (struct blocked){
        since, stack.ending, stack.count, lock_id(&lock, thread, has_lasted), look.call, since};
    memcpy(thread->wait->frames, stack.frames, size);
    return THREAD_BLOCKED;
}

static long count_sleeps(const struct thread *thread) {
    return procfs_status_number(thread->tid, "voluntary_ctxt_switches", 0);
}

/* A thread in a short loop may have gone round it, and be asleep in the same call again. */
enum thread_state wait_charge_holder(struct thread *holder, const struct claim *claim,
                                     uint64_t at) {
    struct look look;
    enum thread_state state = look_begin(&look, holder);
    if (state != THREAD_BLOCKED)
        return state;
    long sleeps = count_sleeps(holder);
    if (!claim_stands(claim))
        return state;
    look_at_stack(&look, holder);
    if (look_has_lasted(&look, holder) && count_sleeps(holder) == sleeps)
        samples_add_for_lock(VIEW_HOLDERS, holder, claim->lock, at, claim->weight, &stack);
    return state;
}

const struct stack *wait_stack(const struct blocked *wait) {
    stack.ending = wait->ending;
    stack.count = wait->count;
    memcpy(stack.frames, wait->frames, wait->count * sizeof *wait->frames);
    return &stack;
}

static void write_until(struct thread *thread, uint64_t at) {
    struct blocked *wait = thread->wait;
    if (at > wait->since)
        samples_add(VIEW_OFF_CPU, thread, wait->since + (at - wait->since) / 2, at - wait->since,
                    wait_stack(wait));
    wait->since = at;
}

void wait_continue(struct thread *thread, uint64_t at) {
    if (thread->wait && at - thread->wait->since >= LONGEST_PIECE_NS)
        write_until(thread, at);
}

void wait_end(struct thread *thread, uint64_t at) {
    if (thread->wait)
        write_until(thread, at);
    free(thread->wait);
    thread->wait = NULL;
}
