#include "knock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent_file.h"
#include "base/own_processes.h"
#include "loan.h"
#include "output/trace.h"

#define MOST_POKES 1000000
#define CALL_PATIENCE_NS (5 * SECOND_NS)
/* A scan has a time limit of its own. */
#define SCAN_PATIENCE_NS (600 * SECOND_NS)

bool visit_find_door(struct visit *visit) {
    visit->door = (struct door){0};
    if (visit->door_address || (visit->door_address = agent_file_find_door(&visit->hold)))
        hold_read(&visit->hold, visit->door_address, &visit->door, sizeof visit->door);
    return visit->door.entry;
}

enum cause visit_init(struct visit *visit, pid_t pid) {
    *visit = (struct visit){0};
    enum cause cause = hold_init(&visit->hold, pid);
    if (!cause)
        visit_find_door(visit);
    return cause;
}

void visit_count_filters(struct visit *visit) {
    if (!visit->has_filters)
        filters_init(&visit->filters, &visit->hold);
    visit->has_filters = true;
}

void visit_deinit(struct visit *visit) {
    if (visit->hold.cut_calls && getpid() != guard_pid)
        send_cpu_loss(now_ns(), visit->hold.pid, "call-cut", visit->hold.cut_calls);
    if (visit->hold.fresh_timeouts && getpid() != guard_pid)
        send_cpu_loss(now_ns(), visit->hold.pid, "timeout-restarted", visit->hold.fresh_timeouts);
    hold_deinit(&visit->hold);
    filters_deinit(&visit->filters);
}

/* One that waits in the kernel is the least disturbed. It goes first in the hold. */
static enum cause choose_thread(struct visit *visit) {
    struct hold *hold = &visit->hold;
    const struct door *door = &visit->door;
    struct held *chosen = NULL;
    bool is_waiting = false;
    for (struct held *thread = hold->threads; thread < hold->threads + hold->count; thread++) {
        const struct stopped_thread *state = &thread->state;
        if (calling_sp(&state->registers) - door->stack_begin <=
            door->stack_end - door->stack_begin)
            return TRY_AGAIN; /* it is still on its way back from another call */
        if (!is_waiting && loan_is_possible(thread)) {
            chosen = thread;
            is_waiting = calling_stopped_in(state->tid, &state->registers).was_waiting;
        }
    }
    if (!chosen)
        return TRY_AGAIN;
    hold_put_first(hold, chosen);
    return calling_has_shadow_stack(hold->threads->state.tid) ? CAUSE_SHADOW_STACK : CAUSE_NONE;
}

static enum cause run(struct visit *visit, struct loan *loan, struct door_call *call) {
    uint64_t address = visit->door_address + offsetof(struct door, call);
    uint64_t patience = call->command == DOOR_SCAN ? SCAN_PATIENCE_NS : CALL_PATIENCE_NS;
    call->done = call->poke_count = 0;
    call->kernel_filters = visit->filters.count;
    if (!hold_write(&visit->hold, address, call, sizeof *call) ||
        !loan_start(loan, visit->door.entry, 0, (uint64_t[3]){0}))
        return TRY_AGAIN;
    enum loan_outcome outcome =
        loan_await(loan, address + offsetof(struct door_call, done), patience);
    if (outcome == LOAN_WAITING) {
        loan_interrupt(loan);
        loan_abandon(loan);
    }
    if (outcome != LOAN_DONE || !visit_find_door(visit))
        return CAUSE_UNRESPONSIVE;
    *call = visit->door.call;
    return call->cause;
}

/* Returns the threads that are stopped and then the payload, as they are to lie in the room. */
static void *pack(const struct hold *hold, struct door_call *call, const void *payload,
                  size_t *size) {
    struct stopped_thread *threads = allocate(hold->count * sizeof *threads + call->payload_bytes);
    call->thread_count = 0;
    for (const struct held *thread = hold->threads; thread < hold->threads + hold->count;
         thread++) {
        if (thread->state.stopped)
            threads[call->thread_count++] = thread->state;
        if (thread->state.tid == hold->pid)
            call->main_thread = thread->state.thread_pointer;
    }
    if (payload)
        memcpy(threads + call->thread_count, payload, call->payload_bytes);
    *size = call->thread_count * sizeof *threads + call->payload_bytes;
    return threads;
}

static bool make_pokes(const struct visit *visit, const struct door_call *call) {
    const struct hold *hold = &visit->hold;
    size_t count = MIN(call->poke_count, MOST_POKES);
    struct poke *pokes = allocate(count * sizeof *pokes + 1);
    bool made = hold_read(hold, call->pokes, pokes, count * sizeof *pokes);
    for (size_t i = 0; made && i < count; i++)
        made = hold_write(hold, pokes[i].address, pokes[i].bytes,
                          MIN(pokes[i].size, sizeof pokes->bytes));
    free(pokes);
    uint64_t unfinished = visit->door_address + offsetof(struct door, unfinished);
    return made && (!count || hold_write(hold, unfinished, &(uint64_t){0}, sizeof(uint64_t)));
}

enum cause knock(struct visit *visit, struct door_call *call, const void *payload) {
    static struct loan loan; /* with an initialiser, all of it would be in the file */
    loan.handles_faults = true;
    struct hold *hold = &visit->hold;
    if (!visit_find_door(visit)) /* it has made an exec since we looked */
        return CAUSE_GONE;
    enum cause cause = choose_thread(visit);
    if (cause || !loan_begin(&loan, hold, visit->door.stack_end))
        return cause ? cause : TRY_AGAIN;
    size_t size;
    void *contents = pack(hold, call, payload, &size);
    if (size > visit->door.room_bytes)
        cause = run(visit, &loan, &(struct door_call){DOOR_MAKE_ROOM, .payload_bytes = size});
    if (!cause)
        cause = hold_write(hold, visit->door.room, contents, size) ? run(visit, &loan, call)
                                                                   : TRY_AGAIN;
    free(contents);
    if (!cause && !make_pokes(visit, call))
        cause = CAUSE_CANNOT_HOOK;
    loan_end(&loan);
    return cause;
}
