#include "loader_locks.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "base/procfs.h"

#define MOST_LOCKS 8
#define DEEPEST 1024

struct mutex {
    uint32_t lock, count;
    int32_t owner;
    uint32_t users, kind, unused[5];
};

static bool is_taken(const struct mutex *mutex) {
    enum { CONTENDED = 2, RECURSIVE = 1 };
    return mutex->lock && mutex->lock <= CONTENDED && mutex->count && mutex->count < DEEPEST &&
           mutex->owner > 0 && mutex->users <= 1 && mutex->kind == RECURSIVE &&
           !memcmp(mutex->unused, (uint32_t[5]){0}, sizeof mutex->unused);
}

struct taken_lock {
    uint64_t address;
    pid_t owner; /* in the process's own pid namespace */
};

/* Returns how many there are, or -1. */
static int read_locks(const struct landmarks *landmarks, const struct hold *hold,
                      struct taken_lock locks[MOST_LOCKS]) {
    uint64_t begin = ALIGN_DOWN(landmarks->loader_data, 8);
    size_t size = landmarks->loader_data_size;
    char *data = allocate(size + 1);
    int count = hold_read(hold, begin, data, size) ? 0 : -1;
    for (size_t at = 0; at + sizeof(struct mutex) <= size && count >= 0 && count < MOST_LOCKS;
         at += 8) {
        const struct mutex *mutex = (const struct mutex *)(data + at);
        if (is_taken(mutex))
            locks[count++] = (struct taken_lock){begin + at, mutex->owner};
    }
    free(data);
    return count;
}

static pid_t inner_id(pid_t tid) {
    return procfs_status_number(tid, "NSpid", tid);
}

uint64_t loader_lock_of(const struct landmarks *landmarks, const struct hold *hold, pid_t tid) {
    struct taken_lock locks[MOST_LOCKS];
    pid_t id = inner_id(tid);
    int count = read_locks(landmarks, hold, locks);
    for (int i = 0; i < count; i++)
        if (locks[i].owner == id)
            return locks[i].address;
    return count < 0 ? LOADER_UNREADABLE : 0;
}

bool loader_is_consistent(const struct landmarks *landmarks, const struct hold *hold) {
    struct r_debug state = {.r_state = RT_CONSISTENT};
    hold_read(hold, landmarks->loader_state, &state, sizeof state);
    return state.r_state == RT_CONSISTENT;
}

static bool is_alive(const struct hold *hold, pid_t id) {
    bool is_inside = inner_id(hold->live) != hold->live;
    for (size_t i = 0; i < hold->count; i++) {
        const struct stopped_thread *thread = &hold->threads[i].state;
        if (thread->stopped && (is_inside ? inner_id(thread->tid) : thread->tid) == id)
            return true;
    }
    return false;
}

bool loader_is_abandoned(const struct landmarks *landmarks, const struct hold *hold) {
    struct taken_lock locks[MOST_LOCKS];
    int count = read_locks(landmarks, hold, locks);
    for (int i = 0; i < count; i++)
        if (!is_alive(hold, locks[i].owner))
            return true;
    return count < 0 || (!count && !loader_is_consistent(landmarks, hold));
}
