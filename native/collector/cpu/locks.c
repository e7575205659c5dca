#include "locks.h"

#include <linux/futex.h>

#include "base/chunk.h"
#include "output/binaries.h"
#include "output/trace.h"

/* A lock that is forgotten gets a new id, and the reader knows it by its place. */
#define MOST_REMEMBERED 16384
#define HAS_LASTED (1u << 31)

static const char *const kind_names[] = {
#define X(name, text) text,
    FUTEX_KINDS(X)
#undef X
};

void (*locks_find_in_heap)(pid_t pid, pid_t tid, uint64_t address, struct heap_place *place);

static uint64_t key_of(const struct process *process, uint64_t address) {
    return hash_step(hash_step(hash_step(1, process->pid), process->since), address);
}

static uint32_t *remembered(struct id_map *map, uint64_t key) {
    if (map->count >= MOST_REMEMBERED)
        id_map_clear(map);
    return id_map_slot(map, key | 1);
}

void lock_sight(struct sighted_lock *lock, const struct call *call) {
    struct futex_wait *wait = &lock->wait;
    *lock = (struct sighted_lock){0};
    if (!futex_examine(call, wait) || wait->kind == FUTEX_IS_JOIN)
        *wait = (struct futex_wait){.kind = FUTEX_IS_OTHER};
    /* Rust's RwLock sleeps on any value, as a Condvar or a parked thread may. The reader goes by
     * the stack. */
    else if (wait->kind == FUTEX_IS_OTHER && !wait->is_timed &&
             (int)call->arguments[1] == FUTEX_WAIT_BITSET_PRIVATE)
        wait->kind = FUTEX_IS_MAYBE_LOCK;
}

/* A read-write lock that has just been released looks like no lock at all. But one stack that waits
 * at one address always waits for the same kind of thing. */
static void recall_rwlock(struct futex_wait *wait, const struct thread *thread, uintptr_t futex,
                          const struct stack *stack) {
    static struct id_map distances; /* from the lock's start, plus 1 */
    if (wait->kind != FUTEX_IS_RWLOCK && (wait->kind != FUTEX_IS_OTHER || !distances.count))
        return;
    uint64_t key = key_of(thread->process, futex);
    for (size_t i = 0; i < stack->count; i++)
        key = hash_step(key, stack->frames[i]);
    uint32_t distance = id_map_find(&distances, key | 1);
    if (wait->kind == FUTEX_IS_RWLOCK) {
        *remembered(&distances, key) = futex - wait->start + 1;
    } else if (distance) {
        wait->kind = FUTEX_IS_RWLOCK;
        wait->start = futex - (distance - 1);
    }
}

void lock_place(struct sighted_lock *lock, const struct thread *thread, const struct call *call,
                const struct stack *stack) {
    if (lock->wait.start)
        recall_rwlock(&lock->wait, thread, *call->arguments, stack);
    if (lock->wait.kind != FUTEX_IS_OTHER && locks_find_in_heap)
        locks_find_in_heap(thread->process->pid, thread->tid, lock->wait.start, &lock->place);
}

uint32_t lock_id(const struct sighted_lock *lock, const struct thread *thread, bool has_lasted) {
    static struct id_map ids;
    static uint32_t last_id;
    const struct futex_wait *wait = &lock->wait;
    const struct heap_place *place = &lock->place;
    struct process *process = thread->process;
    if (wait->kind == FUTEX_IS_OTHER)
        return 0;
    uint32_t variable = place->site ? 0 : space_variable(&process->space, wait->start);
    uint64_t key = hash_step(key_of(process, wait->start), (uint64_t)place->site << 32 | variable);
    key += this_chunk.serial; /* each chunk is told of its own */
    uint32_t *known = remembered(&ids, hash_step(key, place->offset << 8 | wait->kind));
    if (!*known || (has_lasted && !(*known & HAS_LASTED))) {
        *known = (*known ? *known : ++last_id) | (has_lasted ? HAS_LASTED : 0);
        locations_flush();
        event_begin_task(EVENT_lock, now_ns(), place->image, process->pid);
        PUT(uint32_t, *known & ~HAS_LASTED);
        put_string(kind_names[wait->kind]);
        PUT(uint64_t, wait->start);
        PUT(uint32_t, variable);
        PUT(uint32_t, place->site);
        PUT(uint64_t, place->offset);
        PUT(uint8_t, has_lasted);
        event_send(STREAM_CPU);
        event_send(STREAM_SPARE);
    }
    return *known & ~HAS_LASTED;
}
