/* Borrowing the first thread of a hold, to run code on it.
 *
 * Before the thread is changed, a signal frame with all of its state is written to the stack that
 * the code is to use, and the code ends by returning through that. So whenever we are killed, the
 * thread finds its own way back. Otherwise we put it back ourselves, which also lets a sleep go on
 * where it was. */
#pragma once

#include "hold.h"

struct loan {
    struct hold *hold;
    pid_t tid;
    uint64_t frame;
    uint64_t mask;
    bool handles_faults; /* the code has a handler of its own for them */
    bool has_faulted;
    enum { LOAN_STOPPED, LOAN_RUNNING, LOAN_LOST } state;
    struct extra_state extra;
};

/* Whether a held thread can be sent elsewhere and back. */
bool loan_is_possible(const struct held *thread);

/* The frame ends at `top`, and the code's stack is below it. */
bool loan_begin(struct loan *loan, struct hold *hold, uint64_t top);

bool loan_start(struct loan *loan, uint64_t pc, uint64_t mailbox, const uint64_t arguments[3]);

enum loan_outcome { LOAN_DONE, LOAN_WAITING, LOAN_FAILED };

/* Waits until the word at `done` is set, and then stops the thread. It may be called again after
 * LOAN_WAITING. */
enum loan_outcome loan_await(struct loan *loan, uint64_t done, uint64_t patience_ns);

/* Stops the thread wherever it is. Returns false if it is no longer ours. */
bool loan_interrupt(struct loan *loan);

void loan_continue(struct loan *loan);

/* Puts a stopped thread back as it was. One that is running is left to return by itself. */
void loan_end(struct loan *loan);

/* Leaves a stopped thread to finish the code, and return by itself. */
void loan_abandon(struct loan *loan);
