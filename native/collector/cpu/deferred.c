#include "deferred.h"

#include <stdlib.h>
#include <string.h>

#include "samples.h"

#define MOST_DEFERRED 256
#define DEFERRED_NS (300 * MILLISECOND_NS)

struct deferred {
    struct thread *thread;
    struct snapshot snapshot;
    uint64_t weight;
    size_t given;
    uint32_t frames[]; /* and after those, the copy of the stack */
};

static struct deferred *waiting[MOST_DEFERRED];
static size_t waiting_count;

bool deferred_has_room(void) {
    return waiting_count < MOST_DEFERRED;
}

void deferred_add(struct thread *thread, const struct snapshot *snapshot, const struct stack *stack,
                  size_t given, uint64_t weight) {
    struct deferred *it = allocate(sizeof *it + given * sizeof *it->frames + snapshot->size);
    *it = (struct deferred){thread, *snapshot, weight, given};
    memcpy(it->frames, stack->frames, given * sizeof *it->frames);
    it->snapshot.stack = memcpy(it->frames + given, snapshot->stack, snapshot->size);
    it->snapshot.may_wait = false;
    waiting[waiting_count++] = it;
}

static void write_some(const struct process *process, const struct thread *thread, uint64_t now) {
    static struct stack stack;
    size_t kept = 0;
    for (size_t i = 0; i < waiting_count; i++) {
        struct deferred *it = waiting[i];
        if (it->thread != thread && it->thread->process != process &&
            it->snapshot.at + DEFERRED_NS > now) {
            waiting[kept++] = it;
            continue;
        }
        stack.count = it->given;
        stack.ending = ENDING_ROOT;
        memcpy(stack.frames, it->frames, it->given * sizeof *it->frames);
        thread_walk(it->thread, &it->snapshot, &stack);
        samples_add(VIEW_CPU, it->thread, it->snapshot.at, it->weight, &stack);
        free(it);
    }
    waiting_count = kept;
}

void deferred_poll(uint64_t now) {
    write_some(NULL, NULL, now);
}

void deferred_finish(const struct thread *thread) {
    write_some(NULL, thread, 0);
}

void deferred_before_mapping(const struct process *process, uint64_t start, uint64_t end) {
    if (waiting_count && space_has_file_in(&process->space, start, end))
        write_some(process, NULL, 0);
}
