#include "clock.h"

#include <fcntl.h>
#include <sched.h>
#include <time.h>

#include "base/sys.h"
#include "base/text.h"
#include "config.h"
#include "elf/object.h"
#include "time_offset.h"

#define FIRST_NAMESPACE "time:[4026531834]" /* PROC_TIME_INIT_INO */
#define NEW_TIME 0x80                       /* CLONE_NEWTIME, which older headers lack */
#define TOLERANCE_NS 100000

uint64_t clock_offset;

static bool is_beyond_tolerance(uint64_t difference) {
    return difference + TOLERANCE_NS > 2 * TOLERANCE_NS;
}

/* The file describes the namespace for children, which after `unshare` is not the caller's own. */
static NOINLINE void learn_offset(void) {
    char own[32] = "", text[96] = "";
    if (SYS(readlinkat, AT_FDCWD, PROC_SELF "ns/time", own, sizeof own - 1) < 0)
        return;
    if (text_equal(own, FIRST_NAMESPACE)) {
        clock_offset = 0;
        return;
    }
    SYS(readlinkat, AT_FDCWD, PROC_SELF "ns/time_for_children", text, sizeof own - 1);
    int fd = text_equal(own, text) ? sys_open(TIME_OFFSETS_FILE) : -1;
    if (fd < 0)
        return;
    long length = SYS(read, fd, text, sizeof text - 1);
    SYS(close, fd);
    if (length > 0) {
        text[length] = 0;
        clock_offset = time_offset_parse(text);
    }
}

/* A fork, an exec or a raw system call may change the namespace. The wall clock is the same in all
 * of them, so /proc is asked only when the distance between the two clocks is not the collector's,
 * or has changed. */
uint64_t clock_stamp(void) {
    static uint64_t known_distance;
    uint64_t now = sys_now_ns();
    if (!now)
        return 0;
    uint64_t distance = sys_clock_ns(CLOCK_REALTIME) - now;
    if (is_beyond_tolerance(distance - (known_distance ? known_distance : config.clock_distance))) {
        learn_offset();
        SIGNAL_FENCE();
        known_distance = distance;
    }
    return now - clock_offset;
}

/* The least of several, since a thread may be preempted between the two readings. */
static uint64_t exact_distance(void) {
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        uint64_t now = sys_now_ns(), distance = sys_clock_ns(CLOCK_REALTIME) - now;
        least = !i || (int64_t)(distance - least) < 0 ? distance : least;
    }
    return least;
}

/* Tracepoints read the clock without a stamp. And a process that has entered a container's mounts
 * is not in its /proc, so the jump is measured too. */
EXPORT int setns(int fd, int kind) {
    if ((kind && !(kind & NEW_TIME)) || !clock_stamp())
        return NEXT(setns)(fd, kind);
    uint64_t before = exact_distance();
    int result = NEXT(setns)(fd, kind);
    uint64_t jump = before - exact_distance();
    if (!result && is_beyond_tolerance(jump)) {
        clock_offset += jump;
        learn_offset();
    }
    return result;
}
