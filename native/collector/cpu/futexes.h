/* What a futex is part of, and who holds that, told from the wait's arguments and the words around
 * the futex. It needs no symbols. The layouts are those of glibc and musl, for 32 and 64 bits. */
#pragma once

#include "call.h"

#define FUTEX_KINDS(X)                                                                        \
    X(OTHER, "futex")           /* a condition variable, a semaphore, or anything else */     \
    X(MAYBE_LOCK, "maybe-lock") /* Rust's Mutex, or its Condvar: only the stack can tell */   \
    X(LOCK, "lock")             /* a bare word, as in malloc, or a mutex since overwritten */ \
    X(MUTEX, "mutex")                                                                         \
    X(RWLOCK, "rwlock")                                                                       \
    X(JOIN, "join")

enum futex_kind {
#define X(name, text) FUTEX_IS_##name,
    FUTEX_KINDS(X)
#undef X
};

struct futex_wait {
    enum futex_kind kind;
    uintptr_t start; /* of the lock, which need not begin with its futex */
    int owner;       /* in the owner's own pid namespace, or 0 if it is not known */
    bool is_timed;
    bool is_shared; /* the owner may be in another process */
};

/* Uses the call's tid, abi, number, sp and first four arguments. Returns false unless it is a wait
 * on a futex. The owner is read now, so it may be a later one than the wait began with. */
bool futex_examine(const struct call *call, struct futex_wait *wait);
