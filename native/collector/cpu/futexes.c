#include "futexes.h"

#include <linux/futex.h>

#include "base/support.h"

#define LOCK_PI2 13
#define LARGEST_TID (1u << 22)
#define LEAST_POINTER 4096
#define CONTENDED 2
/* The frames of a wait inside libc, and some more. */
#define NEAR_BYTES 512
/* How many words before the futex are read, and how many from it on. */
#define BEFORE 256
#define AFTER 10

enum { GLIBC_RECURSIVE = 1, GLIBC_ROBUST = 16, GLIBC_INHERIT = 32, GLIBC_PROTECT = 64 };
enum { GLIBC_KINDS = 0x3f3 };
enum { GLIBC_WRITE_PHASE = 1, GLIBC_WRITE_LOCKED = 2, GLIBC_WRITER_WAITS = 4 };
enum { MUSL_INHERIT = 8, MUSL_KINDS = 15, MUSL_SHARED = 128, MUSL_BUSY = 16, MUSL_JOINABLE = 2 };

struct site {
    const uint32_t *word; /* the futex, among its neighbours. What could not be read is 0 */
    uintptr_t address;
    uint32_t value; /* that the thread went to sleep on */
    int width;      /* of a pointer, in words */
    struct futex_wait *wait;
};

static bool is_aligned(const struct site *site, int first) {
    return !((site->address / 4 + first) % site->width);
}

static bool found(const struct site *site, enum futex_kind kind, int first, uint32_t owner) {
    site->wait->kind = kind;
    site->wait->start = site->address + 4 * first;
    site->wait->owner = owner <= LARGEST_TID ? owner : 0;
    return true;
}

/* The lock, a count for recursion, the owner, and then its users and kind in either order. */
static bool is_glibc_mutex(const struct site *site) {
    const uint32_t *word = site->word;
    uint32_t kind = word[2 + site->width], users = word[5 - site->width];
    if (!is_aligned(site, 0) || kind & ~GLIBC_KINDS || users > LARGEST_TID)
        return false;
    if (kind & GLIBC_ROBUST)
        return site->value & FUTEX_WAITERS && word[1] <= LARGEST_TID &&
               found(site, FUTEX_IS_MUTEX, 0, users ? *word & FUTEX_TID_MASK : 0);
    uint32_t state = kind & GLIBC_PROTECT ? 0x7ffff : ~0u; /* the rest is the ceiling */
    if ((site->value & state) != CONTENDED || (*word & state) > CONTENDED || !users || !word[2] ||
        word[2] > LARGEST_TID || ((kind & 3) != GLIBC_RECURSIVE && word[1] > !!(kind & ~state)))
        return false;
    return found(site, FUTEX_IS_MUTEX, 0, *word & state ? word[2] : 0);
}

/* Since 2.25: readers, writers, a futex for the phase, one for writers, and two unused words. */
static bool is_glibc_rwlock(const struct site *site, int first) {
    const uint32_t *word = site->word + first;
    bool may_sleep = first ? site->value == 3 || (first == -2 && site->value == 2)
                           : site->value & GLIBC_WRITER_WAITS;
    return may_sleep && is_aligned(site, first) && *word & GLIBC_WRITE_LOCKED &&
           word[1] <= LARGEST_TID && word[2] <= 3 && (word[2] & 1) == (*word & GLIBC_WRITE_PHASE) &&
           (word[3] | 2) == 3 && !word[4] && !word[5] &&
           found(site, FUTEX_IS_RWLOCK, first,
                 *word & GLIBC_WRITE_PHASE ? word[8 - site->width] : 0);
}

/* A thread's tid comes shortly before its list of robust mutexes, whose offset is a constant. The
 * futex is the tid itself until 2.43, and since then a state further on. */
static bool is_glibc_thread(const struct site *site) {
    for (int at = 6; at > (site->value == CONTENDED ? 6 - BEFORE : 1); at--) {
        const uint32_t *word = site->word + at;
        if (site->width == 2 ? *word != -32u || word[1] != -1u : *word != -20u)
            continue;
        /* Older ones of 32 bits have a pid after the tid. */
        int tid = site->width == 2 ? at - 6 : at == 3 ? 0 : at - 2;
        if (tid ? tid < 0 && site->value == CONTENDED : *site->word == site->value)
            return found(site, FUTEX_IS_JOIN, 0, site->word[tid]);
    }
    return false;
}

/* It starts with a pointer to itself, as does __dso_handle. After three or five more, of which the
 * first two are never null, come the tid, errno and futex. */
static bool is_musl_thread(const struct site *site) {
    for (int pointers = 4; site->value == MUSL_JOINABLE && pointers <= 6; pointers += 2) {
        int first = -2 - pointers * site->width;
        const uint32_t *self = site->word + first;
        if (*self == (uint32_t)site->address + 4 * first && self[site->width] >= LEAST_POINTER &&
            self[2 * site->width] >= LEAST_POINTER && site->word[-2] - 1 < LARGEST_TID)
            return found(site, FUTEX_IS_JOIN, 0, site->word[-2]);
    }
    return false;
}

/* The kind, the lock and its waiters. One that notes its owner is in that thread's list. */
static bool is_musl_mutex(const struct site *site) {
    const uint32_t *word = site->word;
    bool is_plain = !(word[-1] & MUSL_KINDS);
    return is_aligned(site, -1) && !(word[-1] & ~(MUSL_KINDS | MUSL_SHARED)) &&
           (is_plain ? site->value == (FUTEX_WAITERS | MUSL_BUSY)
                     : word[3 * site->width - 1] >= LEAST_POINTER) &&
           found(site, FUTEX_IS_MUTEX, -1, is_plain ? 0 : *word & FUTEX_TID_MASK);
}

/* The number of readers, the waiters, and whether it is shared. */
static bool is_musl_rwlock(const struct site *site) {
    return site->value != FUTEX_WAITERS && site->word[1] - 1 < LARGEST_TID &&
           site->word[2] == (site->wait->is_shared ? MUSL_SHARED : 0) &&
           found(site, FUTEX_IS_RWLOCK, 0, 0);
}

static void recognise(const struct site *site, int operation, bool is_near) {
    bool is_plain = (operation & FUTEX_CMD_MASK) == FUTEX_WAIT, is_timed = site->wait->is_timed;
    if (site->wait->is_shared && is_glibc_thread(site))
        return;
    /* A waiter on one of musl's condition variables sleeps on a 2 in its own frame, and with 32
     * bits no alignment tells that from a mutex. */
    if ((is_plain || is_timed) && !(is_near && site->width == 1) && is_glibc_mutex(site))
        return;
    if (is_plain && !site->wait->is_shared && is_musl_thread(site))
        return;
    if (is_plain && site->value & FUTEX_WAITERS && (is_musl_mutex(site) || is_musl_rwlock(site)))
        return;
    if (is_glibc_rwlock(site, -2) || is_glibc_rwlock(site, -3) || is_glibc_rwlock(site, 0))
        return;
    if (site->value == CONTENDED && !is_timed && !(operation & FUTEX_CLOCK_REALTIME))
        site->wait->kind = !is_plain ? FUTEX_IS_MAYBE_LOCK
                           : is_near ? FUTEX_IS_OTHER
                                     : FUTEX_IS_LOCK;
}

/* The kernel lays down what such a futex holds, so only the lock's start depends on libc. */
static void recognise_inheriting(const struct site *site) {
    uint32_t kind = site->word[2 + site->width];
    bool is_musls = (kind & (GLIBC_INHERIT | ~GLIBC_KINDS)) != GLIBC_INHERIT &&
                    (site->word[-1] & ~(MUSL_SHARED | 7)) == MUSL_INHERIT;
    found(site, FUTEX_IS_MUTEX, -is_musls, *site->word & FUTEX_TID_MASK);
}

bool futex_examine(const struct call *call, struct futex_wait *wait) {
    static const int16_t numbers[ABIS] = {202, 240, 98, 240};
    enum { TIME64 = 422 };
    int operation = call->arguments[1], command = operation & FUTEX_CMD_MASK;
    int width = call_word_bytes(call) / 4;
    bool inherits = command == FUTEX_LOCK_PI || command == LOCK_PI2;
    if ((call->number != numbers[call->abi] && (width == 2 || call->number != TIME64)) ||
        (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && !inherits))
        return false;

    uintptr_t address = *call->arguments;
    *wait = (struct futex_wait){FUTEX_IS_OTHER, address, 0, call->arguments[3],
                                !(operation & FUTEX_PRIVATE_FLAG)};
    uint32_t words[BEFORE + AFTER] = {0};
    size_t before = MIN(address % 4096 / 4, BEFORE); /* the page before may not be mapped */
    if (read_memory(call->tid, address - 4 * BEFORE, words, sizeof words) <= 4 * BEFORE)
        read_memory(call->tid, address - 4 * before, words + BEFORE - before, 4 * (before + AFTER));

    struct site site = {words + BEFORE, address, call->arguments[2], width, wait};
    if (!inherits)
        recognise(&site, operation, address - call->sp < NEAR_BYTES);
    else
        recognise_inheriting(&site);
    return true;
}
