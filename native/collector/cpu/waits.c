#include "waits.h"

#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/procfs.h"
#include "machine.h"
#include "output/binaries.h"
#include "python/gil.h"
#include "samples.h"

#define ARGUMENTS 6
#define LONGEST_PIECE_NS (250 * MILLISECOND_NS)

struct blocked {
    uint64_t since;
    enum ending ending;
    size_t count;
    uint32_t frames[];
};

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

/* The text is the call's number, its arguments unless there is no call, then sp and pc. */
static long parse(const char *text, struct snapshot *snapshot) {
    struct registers *registers = &snapshot->registers;
    char *at;
    long number = strtol(text, &at, 10);
    for (int i = 0; number >= 0 && i < ARGUMENTS; i++) {
        registers->value[argument_registers[i]] = strtoull(at, &at, 16);
        snapshot->known |= 1u << argument_registers[i];
    }
    registers->value[REGISTER_SP] = strtoull(at, &at, 16);
    registers->pc = strtoull(at, &at, 16);
    registers->interrupted = true;
    snapshot->known |= 1u << REGISTER_SP;
    return number;
}

enum thread_state wait_begin(struct thread *thread, uint64_t since) {
    char text[256], after[sizeof text];
    if (thread_read_proc(thread, "syscall", text, sizeof text) <= 0)
        return THREAD_UNREADABLE;
    if (*text == 'r')
        return THREAD_RUNNING;
    struct snapshot snapshot = {thread->tid, .is_still = true};
    long number = parse(text, &snapshot);
    /* Another ABI numbers its calls otherwise. Only a low stack makes it worth asking. */
    snapshot.is_other_abi =
        !(snapshot.registers.value[REGISTER_SP] >> 31 >> 1) && procfs_runs_other_abi(thread->tid);
    stack.count = 0;
    stack.ending = ENDING_ROOT;
    if (number >= 0 && !snapshot.is_other_abi)
        stack.frames[stack.count++] = syscall_location(number);
    if (snapshot.registers.pc) /* a kernel thread has none */
        thread_walk(thread, &snapshot, &stack);
    if (!snapshot.is_other_abi &&
        waits_for_gil(thread, number, snapshot.registers.value[*argument_registers]))
        *stack.frames = gil_location();
    thread_read_proc(thread, "syscall", after, sizeof after);
    if (strcmp(text, after)) /* it woke while we read its stack */
        stack.ending = stack.ending <= ENDING_INFERRED ? ENDING_INFERRED : ENDING_STACK_GONE;

    size_t size = stack.count * sizeof *stack.frames;
    thread->wait = allocate(sizeof *thread->wait + size);
    *thread->wait = (struct blocked){since, stack.ending, stack.count};
    memcpy(thread->wait->frames, stack.frames, size);
    return THREAD_BLOCKED;
}

static void write_until(struct thread *thread, uint64_t at) {
    struct blocked *wait = thread->wait;
    stack.ending = wait->ending;
    stack.count = wait->count;
    memcpy(stack.frames, wait->frames, wait->count * sizeof *wait->frames);
    if (at > wait->since)
        samples_add(VIEW_OFF_CPU, thread, wait->since + (at - wait->since) / 2, at - wait->since,
                    &stack);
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
