#include "alarms.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

static struct watch ours; /* an epoll of its own, inside the loop's */
static int timer_fd, watched_in = -1, watched_out = -1;
static uint64_t armed_for = NEVER;
static void (*on_wake)(void);

static bool change(int operation, int fd, uint32_t events) {
    return fd < 0 || !epoll_ctl(ours.fd, operation, fd, &(struct epoll_event){.events = events});
}

static void on_ready(struct watch *watch, uint32_t events) {
    (void)watch, (void)events;
    uint64_t expiries;
    if (read(timer_fd, &expiries, sizeof expiries) > 0)
        armed_for = NEVER;
    on_wake();
}

void alarms_init(void (*wake)(void)) {
    on_wake = wake;
    ours = (struct watch){epoll_create1(EPOLL_CLOEXEC), on_ready};
    timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (timer_fd < 0 || !change(EPOLL_CTL_ADD, timer_fd, EPOLLIN) || !loop_watch(&ours))
        fail(STATUS_CANNOT_RECORD, "cannot start the sender");
    alarms_set(-1, -1, now_ns());
}

bool alarms_set(int readable, int writable, uint64_t deadline) {
    if (deadline < armed_for) { /* a later one is set when this has rung, which saves calls */
        uint64_t own = MAX(deadline, now_ns()) + own_clock_offset();
        struct itimerspec when = {.it_value = {own / SECOND_NS, own % SECOND_NS}};
        timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
        armed_for = deadline;
    }
    if (readable == watched_in && writable == watched_out)
        return true;
    change(EPOLL_CTL_DEL, watched_in, 0);
    if (watched_out != watched_in)
        change(EPOLL_CTL_DEL, watched_out, 0);
    watched_in = readable;
    watched_out = writable;
    if (readable == writable)
        return change(EPOLL_CTL_ADD, readable, EPOLLIN | EPOLLOUT);
    return change(EPOLL_CTL_ADD, readable, EPOLLIN) && change(EPOLL_CTL_ADD, writable, EPOLLOUT);
}
