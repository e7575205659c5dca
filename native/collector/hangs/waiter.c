#include "waiter.h"

#include <stdlib.h>
#include <string.h>

#include "machine.h"

#define NONE (-1)
#define DEEPEST_NAMESPACE 32
#define STATUS_BYTES 16384

struct waiter *waiters;
size_t waiter_count;

void waiter_add_owner(struct waiter *waiter, pid_t owner) {
    if (waiter->owner_count && waiter->owners[waiter->owner_count - 1] == owner)
        return;
    RESERVE(waiter->owners, waiter->owner_capacity, waiter->owner_count + 1);
    waiter->owners[waiter->owner_count++] = owner;
}

bool waiter_is_in(const struct waiter *waiter, enum blocking_call name) {
    static const int16_t numbers[][ABI_SOCKETCALL] = {
        [WAIT4] = {61, 114, 260, 114},      [WAITPID] = {NONE, 7, NONE, NONE},
        [WAITID] = {247, 284, 95, 280},     [VFORK] = {58, 190, NONE, 190},
        [CLONE] = {56, 120, 220, 120},      [CLONE3] = {435, 435, 435, 435},
        [FLOCK] = {73, 143, 32, 143},       [FCNTL] = {72, 55, 25, 55},
        [FCNTL64] = {NONE, 221, NONE, 221},
    };
    return waiter->call.number >= 0 && waiter->call.number == numbers[name][waiter->call.abi];
}

bool read_blocked_call(const struct thread *thread, char text[CALL_TEXT_BYTES], struct call *call) {
    *call = (struct call){thread->tid, MACHINE_ABI, .number = NONE};
    if (thread_read_proc(thread, "syscall", text, CALL_TEXT_BYTES) <= 0 || *text == 'r' ||
        *text == '-')
        return false;
    long number = strtol(text, &text, 10);
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(text, &text, 16);
    uint64_t sp = strtoull(text, &text, 16);
    call->sp = sp;
    call->pc = strtoull(text, &text, 16);
    if (sp != call->sp) /* a process of 64 bits is beyond a collector of 32 */
        return false;
    if (sizeof(long) == 8 && !(sp >> 32) && procfs_runs_other_abi(thread->tid)) {
        call->abi++;
        for (int i = 0; i < CALL_ARGUMENTS; i++)
            call->arguments[i] = (uint32_t)call->arguments[i];
    }
    call->number = number;
    return true;
}

/* Returns how many there are, which is none before Linux 4.1. */
static int read_ids(pid_t tid, const char *line, pid_t ids[DEEPEST_NAMESPACE + 1]) {
    char status[STATUS_BYTES];
    read_proc(tid, "status", status, sizeof status);
    char *at = strstr(status, line);
    int count = 0;
    for (at = at ? at + strlen(line) : ""; *at == '\t' && count <= DEEPEST_NAMESPACE;)
        ids[count++] = strtol(at, &at, 10);
    return count;
}

int namespace_depth(pid_t tid) {
    pid_t ids[DEEPEST_NAMESPACE + 1];
    int count = read_ids(tid, NS_PID, ids);
    return count - !!count;
}

pid_t namespace_id(pid_t tid, const char *line, int depth, pid_t otherwise) {
    pid_t ids[DEEPEST_NAMESPACE + 1];
    int count = read_ids(tid, line, ids);
    return !count ? otherwise : depth < count ? ids[depth] : 0;
}
