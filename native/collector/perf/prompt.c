#include "prompt.h"

#include <poll.h>
#include <sys/timerfd.h>
#include <time.h>

#include "base/options.h"
#include "rings.h"

/* For the kernel to write the sample. */
#define MARGIN_NS 30000
#define WAKES_PER_PERIOD 4
/* A thread that works in bursts has no next sample to expect, so the rings are polled a while. */
#define LINGER_NS (100 * MILLISECOND_NS)
/* One sample in this time is met on average. What is saved up serves a program's start. */
#define RATION_NS (5 * MILLISECOND_NS)
#define SAVED_NS SECOND_NS

static struct watch timer;
static bool is_armed;
static uint64_t recent[16], latest, spent_until;

static void arm(bool may_linger) {
    uint64_t period = MAX(SECOND_NS / options.frequency, MILLISECOND_NS);
    uint64_t now = now_ns(), due = NEVER;
    for (size_t i = 0; i < COUNT_OF(recent); i++) {
        uint64_t expected = recent[i] + period + MARGIN_NS;
        if (expected > now + period / WAKES_PER_PERIOD)
            due = MIN(due, expected);
    }
    if (due == NEVER && may_linger && now < latest + LINGER_NS) /* in step with the samples */
        due = now + period - (now + period - latest - MARGIN_NS) % period;
    is_armed = due != NEVER && spent_until < now;
    uint64_t wait = is_armed ? due - now : 0;
    struct itimerspec when = {.it_value = {wait / SECOND_NS, wait % SECOND_NS}};
    timerfd_settime(timer.fd, 0, &when, NULL);
}

static void on_timer(struct watch *watch, uint32_t events) {
    (void)watch;
    (void)events;
    bool has_met_any = rings_drain();
    if (has_met_any)
        spent_until = MAX(spent_until + SAVED_NS, now_ns()) - SAVED_NS + RATION_NS;
    arm(!has_met_any);
}

void prompt_after(uint64_t sampled_at) {
    static size_t count;
    latest = recent[count++ % COUNT_OF(recent)] = sampled_at;
    if (!timer.ready) {
        timer = (struct watch){timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), on_timer};
        if (timer.fd >= 0)
            loop_watch_quietly(&timer);
    }
    if (!is_armed && timer.fd >= 0 && spent_until < sampled_at)
        arm(true);
}

void prompt_sleep(uint64_t ns) {
    for (uint64_t now = now_ns(), end = now + ns; now < end; now = now_ns()) {
        struct pollfd due = {is_armed ? timer.fd : -1, POLLIN, 0};
        if (ppoll(&due, 1, &(struct timespec){.tv_nsec = end - now}, NULL) <= 0)
            return;
        on_timer(&timer, 0);
    }
}
