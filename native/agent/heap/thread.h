/* What each thread records with. Nothing in it is shared, so the hot path takes no lock.
 *
 * A signal handler that allocates while its thread's state is in use gets a second state, as if it
 * were another thread. States are never freed: one passes to the next thread once its own is gone,
 * so there is no destructor and no pthread key. */
#pragma once

#include "image/image.h"
#include "memo.h"
#include "scrub.h"
#include "walk.h"

struct logged_frame {
    uint64_t hash WIDE_ALIGNED; /* of this frame and all outer ones */
    uint32_t record;            /* the offset of the site_record that has it */
    uint32_t ticket;            /* of that record's image */
};

struct thread {
    uint32_t ticket; /* the image's while idle, TICKET_BUSY while in use */
    uint32_t home;   /* the ticket of the image that its records are in */
    uintptr_t last_block;
    int64_t *pending;    /* bytes not yet added to the process's total */
    int64_t headroom;    /* pending bytes beyond which there may be a new peak */
    struct cell **cells; /* by site, from the image's first */
    uint32_t cell_capacity;
    uint32_t moving; /* reallocs under way: their contents are in no known block */
    struct walker walker;

    uintptr_t last_unrecorded; /* the last block that the allocator took from itself */
    struct checker *checker;   /* these two are for --memcheck */
    struct coverage *coverage;
    struct python_sites *python;
    struct cell *spare_cells;
    uint32_t spare_count;
    uint32_t batch;
    struct logged_frame *logged; /* the last that it logged at each depth */
    uint32_t logged_capacity;

    int tid;           /* 0 if unknown, -1 while it changes hands */
    uintptr_t pointer; /* the owner's thread pointer; 0 for a signal handler's state */
    struct thread *nested;
    struct thread *next;
    struct memos memos;
    struct scrubber scrubber;
};

extern __thread struct thread *own_thread __attribute__((tls_model("initial-exec")));

/* The states of this image, and how many there are. */
extern struct thread *threads;
extern uint32_t thread_count;

struct thread *thread_enter_slowly(void);

/* Call in a fork child. */
void threads_begin_image(void);

ALWAYS_INLINE struct thread *thread_enter_if_ready(void) {
    struct thread *thread = own_thread;
    if (unlikely(!thread || thread->ticket != PEEK(image->ticket)))
        return NULL;
    POKE(thread->ticket, TICKET_BUSY);
    SIGNAL_FENCE();
    return thread;
}

/* Returns NULL if nothing is being recorded. */
ALWAYS_INLINE struct thread *thread_enter(void) {
    struct thread *thread = thread_enter_if_ready();
    return likely(thread) || PEEK(image->ticket) == TICKET_OFF ? thread : thread_enter_slowly();
}

/* Whether a signal handler has forked since the state was entered, and this is the child. */
ALWAYS_INLINE bool thread_is_stale(const struct thread *thread) {
    return unlikely(thread->home != PEEK(image->ticket));
}

ALWAYS_INLINE void thread_leave(struct thread *thread) {
    SIGNAL_FENCE();
    POKE(thread->ticket, thread->home);
}
