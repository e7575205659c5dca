/* forktail-collect: launches a command, drains what its tree's agents record, and writes the trace.
 * It reports on one descriptor, a line at a time:
 *
 *   socket PATH        a file to remove if the collector is killed
 *   started PID OWN    the command is running
 *   exited STATUS
 *   waiting            the command has ended, and descendants of it have not
 *   unwritten CAUSE    a packet could not be written
 *   finished           the recording is whole; the command may still be running
 *   error STATUS TEXT */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "binaries.h"
#include "images.h"
#include "launch.h"
#include "options.h"
#include "signals.h"
#include "tasks.h"
#include "trace.h"
#include "waiting.h"

#define BUSY_POLL_NS (4 * MILLISECOND_NS)
#define IDLE_POLL_NS (40 * MILLISECOND_NS)
/* A pause after each burst of work lets the next one gather, and saves a wake-up for each process.
 */
#define GATHER_NS (2 * MILLISECOND_NS)
#define FLUSH_NS (200 * MILLISECOND_NS)
#define SAY_WAITING_NS (300 * MILLISECOND_NS)
/* Descendants that got the same signal as the command have this long to follow it. */
#define GRACE_NS SECOND_NS
#define RECENT_INTERRUPT_NS (3 * SECOND_NS)

static void send_start(uint64_t at, pid_t pid, int perf_error) {
    event_begin(EVENT_recording_start);
    PUT(uint64_t, at);
    PUT(int32_t, pid);
    PUT(int32_t, perf_error);
    PUT(uint8_t, options.follow_fork);
    PUT(uint8_t, options.follow_exec);
    put_list(options.command);
    put_list(options.only);
    put_list(options.skip);
    event_send(STREAM_PROCESSES);
    event_send(STREAM_SPARE);
    trace_flush();
}

/* Why recording should end now, or NULL. */
static const char *reason_to_end(const struct waiting *waiting, uint64_t start, uint64_t now) {
    uint64_t ended = waiting->command_ended_at, interrupted = signals_interrupted_at;
    if (ended && (!waiting->descendants_alive || !options.follow_fork))
        return "ended";
    if (now - start >= options.duration_ns)
        return "duration";
    if (!ended)
        return options.background && interrupted ? "signal" : NULL;
    if (now - ended >= options.wait_ns)
        return "wait-timeout";
    /* An interactive program may have taken a Ctrl-C long ago, and thought nothing of it. */
    bool asked =
        signals_terminated_at || (interrupted && interrupted + RECENT_INTERRUPT_NS > ended);
    return interrupted > ended + GRACE_NS / 4 || (asked && now - ended >= GRACE_NS) ? "signal"
                                                                                    : NULL;
}

static const char *record(uint64_t start) {
    uint64_t next_poll = 0, next_flush = 0, interval = BUSY_POLL_NS;
    bool said_waiting = false;
    for (;;) {
        bool busy = loop_run(MIN(next_poll, signals_forward()));
        const struct waiting *waiting = waiting_poll(true);
        uint64_t now = now_ns();
        const char *reason = reason_to_end(waiting, start, now);
        if (reason &&
            !(options.background && loop_run(now + IDLE_POLL_NS) && !strcmp(reason, "ended")))
            return reason;
        if (busy || now >= next_poll) {
            bool news = images_poll() || busy;
            tasks_drain();
            interval = news ? BUSY_POLL_NS : MIN(interval + interval / 8, IDLE_POLL_NS);
            next_poll = now + interval;
        }
        if (now >= next_flush) {
            trace_flush();
            next_flush = now + MIN(now - start, FLUSH_NS);
        }
        if (!said_waiting && waiting->command_ended_at &&
            now - waiting->command_ended_at >= SAY_WAITING_NS) {
            said_waiting = true;
            report("waiting");
        }
        if (busy)
            nanosleep(&(struct timespec){.tv_nsec = GATHER_NS}, NULL);
    }
}

static void finish(const char *reason) {
    uint64_t at = now_ns();
    listener_close();
    images_finish_all();
    tasks_drain();
    tasks_close();
    event_begin(EVENT_recording_end);
    PUT(uint64_t, at);
    put_string(reason);
    for (int stream = 0; stream < STREAMS; stream++)
        event_send(stream);
    trace_flush();
    binaries_rescue();
    report("finished");
}

int main(int argc, char **argv) {
    options_parse(argc, argv);
    struct listener_address address;
    listener_choose_address(&address);
    struct launch launch;
    launch_prepare(&launch, &address);

    struct rlimit files; /* two for each live image, and one for each binary */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (!loop_init())
        fail(STATUS_CANNOT_RECORD, "cannot start the collector");
    signals_init(launch.pid, argv);
    /* Out of the terminal's reach, and of a kill meant for the job, the recording can be finished.
     */
    setsid();
    trace_open(options.output);
    listener_open(&address);
    int perf_error = options.use_perf ? tasks_open(launch.pid) : ENOTSUP;
    waiting_init(launch.pid);

    uint64_t start = now_ns();
    send_start(start, launch.pid, perf_error);
    int error = launch_release(&launch);
    if (error) {
        listener_close();
        signals_deinit();
        errno = error;
        fail(launch_failure_status(error), "exec");
    }
    report("started %d %d", launch.pid, getpid());
    finish(record(start));

    const struct waiting *waiting;
    while (!(waiting = waiting_poll(false))->command_ended_at && !options.background)
        loop_run(signals_forward());
    signals_deinit();
    _exit(waiting->status);
}
