/* How long a thread has been in a wait whose timeout a restart would begin again, such as
 * epoll_wait. The scheduler knows when it last ran. Every error is towards less time, so that no
 * wait ends early. */
#pragma once

#include "base/support.h"

struct sleep {
    uint64_t since; /* 0 if it is in no such wait, or there is no telling */
    long switches;
};

/* Call before each series of looks. */
void sleeps_begin(void);

/* Before the thread is stopped. */
struct sleep sleep_of(pid_t pid, pid_t tid);

/* Once it has been. Returns 0 if it has woken in between. */
uint64_t sleep_length(pid_t tid, struct sleep sleep);
