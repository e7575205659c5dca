#include "safe_point.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>

#include "base/maps.h"
#include "loan.h"
#include "machine.h"
#include "unwind/walk.h"

#define COPIED_BYTES (16u << 10)
#define ENTRY_BYTES 128

struct inspection {
    const struct landmarks *landmarks;
    const char *objection;
    size_t frames, innermost_in_libc;
    uint64_t sp, caller_sp;
    const struct code *outermost;
    uint64_t outermost_address;
    uint64_t last_sp;
    bool is_below_signal; /* and all frames since have been libc's */
    bool may_hold_lock;   /* the last of those */
};

static uint32_t no_binary(void *context) {
    (void)context;
    return 0;
}

static const char *objection_to(const struct landmarks *landmarks, const struct code *code,
                                uint64_t address) {
    struct cfi_row row;
    const struct object *object = code->object;
    if (object == landmarks->loader)
        return "in the loader";
    if (id_map_find(&landmarks->allocators, (uintptr_t)object))
        return "in the allocator";
    if (object->go.begin)
        return "in Go code, whose stacks are too small";
    if (object_find_row(object, address - code->bias, &row) == CFI_FOUND &&
        id_map_find(&landmarks->forbidden, code->bias + row.function))
        return object == landmarks->libc ? "in malloc, fork or exit" : "in the allocator";
    return NULL;
}

static bool is_lock_free(const struct landmarks *landmarks, const struct code *code,
                         uint64_t address) {
    struct cfi_row row;
    return object_find_row(code->object, address - code->bias, &row) == CFI_FOUND &&
           id_map_find(&landmarks->lock_free, code->bias + row.function);
}

/* A handler is as safe as the place that its signal found, and some never return: PostgreSQL forks
 * in one. In libc, that place is judged by the function that the program called. */
static const char *objection_below_signal(struct inspection *inspection, const struct code *code,
                                          uint64_t address, uint64_t sp, bool is_libc) {
    if (sp < inspection->last_sp)
        return "in a signal handler, on a stack of its own";
    if (is_libc) {
        inspection->may_hold_lock = !is_lock_free(inspection->landmarks, code, address);
        return NULL;
    }
    inspection->is_below_signal = false;
    return inspection->may_hold_lock ? "in a signal handler that has interrupted libc" : NULL;
}

static void visit(void *context, const struct code *code, uint64_t address, uint64_t sp,
                  bool is_signal) {
    struct inspection *inspection = context;
    const struct landmarks *landmarks = inspection->landmarks;
    const struct object *object = code ? code->object : NULL;
    bool is_libc = object && (object == landmarks->libc || object == landmarks->threads_library);
    if (is_libc && inspection->innermost_in_libc == inspection->frames)
        inspection->innermost_in_libc++;
    inspection->outermost = object ? code : NULL;
    inspection->outermost_address = address;
    if (inspection->frames++ == 1)
        inspection->caller_sp = sp;
    if (!inspection->objection && inspection->is_below_signal)
        inspection->objection =
            objection_below_signal(inspection, code, address, sp, is_libc && !is_signal);
    if (!inspection->objection && object)
        inspection->objection = objection_to(landmarks, code, address);
    inspection->is_below_signal |= is_signal;
    inspection->last_sp = sp;
}

/* libc's inner functions have no names, so it must be plain that the thread holds none of its
 * locks. Those are waited for by FUTEX_WAIT, and conditions and semaphores by FUTEX_WAIT_BITSET. */
static bool is_idle_in_libc(const struct inspection *inspection,
                            const struct stopped_thread *thread) {
    struct stopped_call call = calling_stopped_in(thread->tid, &thread->registers);
    if (inspection->innermost_in_libc == 1 &&
        (call.number >= 0 || inspection->caller_sp - inspection->sp <= sizeof(uint64_t)))
        return true;
    return call.was_waiting &&
           (call.number != SYS_futex || (call.second_argument & FUTEX_CMD_MASK) != FUTEX_WAIT);
}

/* A coroutine's stack may lie in a frame of the thread's own. Its first function was not called:
 * it returns to a place that was chosen for it. */
static bool is_on_own_stack(const struct inspection *inspection, pid_t tid) {
    const struct code *code = inspection->outermost;
    const struct landmarks *landmarks = inspection->landmarks;
    uint64_t address = inspection->outermost_address;
    uint8_t before[8] = {0};
    if (!code || (code->object != landmarks->libc && code->object != landmarks->threads_library))
        return code && address - code->bias - code->object->file.header.e_entry < ENTRY_BYTES;
    read_memory(tid, address + 1 - sizeof before, before, sizeof before);
    return machine_ends_with_call(before);
}

/* A coroutine's stack may be a block among others. A thread's own is below its descriptor, and
 * the main thread's is where its stack began. */
static bool has_room(const struct inspection *inspection, const struct stopped_thread *thread) {
    struct maps maps = maps_open(thread->tid);
    struct map_line line = {.path = ""};
    while (line.end <= inspection->sp && maps_next(&maps, &line))
        ;
    bool is_own = !strcmp(line.path, "[stack]") ||
                  (thread->thread_pointer > inspection->sp && thread->thread_pointer <= line.end);
    bool found =
        is_own && line.start + SAFE_STACK_BYTES <= inspection->sp && line.end > inspection->sp;
    maps_close(&maps);
    return found;
}

const char *safe_point_objection(const struct landmarks *landmarks, const struct held *thread) {
    static const uint8_t order[] = MACHINE_PTRACE_ORDER;
    static uint8_t copy[COPIED_BYTES];
    static struct stack stack;
    const struct stopped_thread *state = &thread->state;
    if (!loan_is_possible(thread))
        return "about to take a signal";
    uint64_t words[sizeof state->registers / sizeof(uint64_t)];
    memcpy(words, &state->registers, sizeof words);
    struct inspection inspection = {landmarks, .sp = calling_sp(&state->registers)};
    struct snapshot snapshot = {state->tid, .stack = copy, .is_still = true};
    snapshot_set_registers(&snapshot, words, order);
    snapshot.size = read_memory(state->tid, inspection.sp, copy, sizeof copy);
    stack.count = 0;
    walk_stack(&stack, &snapshot,
               &(struct code_map){&landmarks->space, no_binary, &inspection, visit, NULL});

    if (inspection.objection)
        return inspection.objection;
    if (stack.ending > ENDING_INFERRED)
        return "on a stack that cannot be followed";
    if (inspection.may_hold_lock ||
        (inspection.innermost_in_libc && !is_idle_in_libc(&inspection, state)))
        return "busy in libc, or waiting for a lock";
    if (!is_on_own_stack(&inspection, state->tid))
        return "in a coroutine";
    return has_room(&inspection, state) ? NULL : "on a small stack";
}
