/* forktail-collect: launches a command or attaches, drains what the tree's agents and the kernel
 * record, and writes the trace. It reports on one descriptor, a line at a time:
 *
 *   socket PATH        a file to remove if the collector is killed
 *   starting PID       stands for `started` if the collector is killed before it can say that
 *   started PID OWN    the command is running; PID is 0 for an attach
 *   refused PID CAUSE DETAIL   the agent could not be put into a process of an attach
 *   exited STATUS
 *   waiting            the command has ended, and descendants of it have not
 *   unwritten CAUSE    a packet could not be written
 *   relay TEXT, sent TEXT   see send/send.h
 *   finished           the recording is whole; the command may still be running
 *   error STATUS TEXT */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "attach/attach.h"
#include "attach/entering.h"
#include "base/options.h"
#include "cpu/cpu.h"
#include "cpu/rounds.h"
#include "cpu/stops.h"
#include "front/front.h"
#include "hangs/hangs.h"
#include "images/drain.h"
#include "images/images.h"
#include "images/scanning.h"
#include "launch/launch.h"
#include "launch/signals.h"
#include "launch/true_time.h"
#include "output/binaries.h"
#include "output/chunk_folders.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "perf/prompt.h"
#include "perf/rings.h"
#include "rotation/rotation.h"
#include "session/arguments.h"
#include "session/control.h"
#include "session/delivery.h"
#include "session/tracking.h"
#include "session/waiting.h"
#include "tracing/clock.h"
#include "tracing/filters.h"
#include "tracing/probes.h"
#include "tracing/sources.h"
#include "tracing/streams.h"
#include "tree/departed.h"

#define BUSY_POLL_NS (4 * MILLISECOND_NS)
#define IDLE_POLL_NS (40 * MILLISECOND_NS)
/* A pause after each burst of work lets the next one gather, and saves a wake-up for each process.
 */
#define GATHER_NS (2 * MILLISECOND_NS)
#define FLUSH_NS (200 * MILLISECOND_NS)
#define FLUSHES_PER_TOTAL 25
#define FLUSHES_PER_CPU_LIST 5
#define SAY_WAITING_NS (300 * MILLISECOND_NS)
/* Descendants that got the same signal as the command have this long to follow it. */
#define GRACE_NS SECOND_NS
#define RECENT_INTERRUPT_NS (3 * SECOND_NS)

static void send_start(uint64_t at, pid_t pid, int perf_error) {
    static const char *const targets[] = {"launch", "pids", "cgroup", "machine"};
    event_begin(EVENT_recording_start);
    PUT(uint64_t, at);
    PUT(int32_t, pid);
    PUT(int32_t, perf_error);
    PUT(uint8_t, options.follow_fork);
    PUT(uint8_t, options.follow_exec);
    put_list(options.command);
    put_list(options.only);
    put_list(options.skip);
    put_string(targets[options.target]);
    put_string(options.cgroup ? options.cgroup : "");
    PUT(uint8_t, options.heap);
    PUT(uint8_t, options.off_cpu);
    cpu_put_settings();
    put_list(options.rules);
    PUT(uint8_t, options.rules_by_default);
    PUT(uint64_t, options.flight_bytes);
    PUT(uint8_t, options.memcheck);
    event_send(STREAM_PROCESSES);
    event_send(STREAM_SPARE);
    filters_write();
    if (options.sample_bytes) {
        event_begin(EVENT_heap_sampling);
        PUT(uint64_t, options.sample_bytes);
        event_send(STREAM_PROCESSES);
        event_send(STREAM_SPARE);
    }
    trace_flush();
}

/* Why recording should end now, or NULL. */
static const char *reason_to_end(const struct waiting *waiting, uint64_t start, uint64_t now) {
    uint64_t ended = waiting->command_ended_at, interrupted = signals_interrupted_at;
    if (options.target != LAUNCH && (interrupted || attach_is_over()))
        return interrupted ? "signal" : "ended";
    if (ended && (!waiting->descendants_alive || !options.follow_fork))
        return "ended";
    if (control_wants_stop())
        return "control";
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

static void flush(void) {
    static unsigned count;
    if (++count % FLUSHES_PER_TOTAL == 0)
        probes_write_totals();
    if (count % FLUSHES_PER_CPU_LIST == 0)
        perf_look_for_new_cpus();
    for (struct source *source = sources; source; source = source->next)
        source_count_drops(source);
    streams_flush();
    trace_flush();
}

static const char *record(uint64_t start) {
    uint64_t next_poll = 0, next_flush = 0, next_cpu = 0, interval = BUSY_POLL_NS;
    uint64_t next_chunk = NEVER;
    bool said_waiting = false;
    for (;;) {
        uint64_t next_signal = signals_forward();
        bool busy = loop_run(MIN(MIN(next_poll, next_cpu), MIN(next_signal, next_chunk)));
        const struct waiting *waiting = waiting_poll(true);
        uint64_t now = now_ns();
        const char *reason = reason_to_end(waiting, start, now);
        if (reason &&
            !(waiting->loses_orphans && loop_run(now + IDLE_POLL_NS) && !strcmp(reason, "ended")))
            return reason;
        next_cpu = tracking_poll(now);
        hangs_poll(now_ns());
        if (busy || now >= next_poll) {
            entering_poll();
            bool news = (images_poll_due() || busy || scan_summary.under_way) && options.preload;
            control_poll();
            rings_drain();
            enum drained drained = drain_events();
            interval = news || drained ? BUSY_POLL_NS : MIN(interval + interval / 8, IDLE_POLL_NS);
            next_poll = drained == DRAINED_SOME ? now : now + interval;
        }
        if (now >= next_flush) {
            flush();
            next_flush = now + MIN(now - start, FLUSH_NS);
        }
        next_chunk = rotation_poll(now);
        if (!said_waiting && waiting->command_ended_at &&
            now - waiting->command_ended_at >= SAY_WAITING_NS) {
            said_waiting = true;
            report("waiting");
        }
        if (busy && options.preload && next_poll > now &&
            (!options.cpu ||
             (perf_is_open() && !stops_collect(0)))) /* a stopped thread can't wait */
            prompt_sleep(GATHER_NS);
    }
}

/* Another signal says that the user will not wait. */
static void scan_what_runs_on(void) {
    uint64_t interrupted = signals_interrupted_at;
    listener_poll();
    images_scan();
    while (images_poll(),
           scan_summary.under_way && signals_interrupted_at <= interrupted + GRACE_NS) {
        loop_run(MIN(now_ns() + MILLISECOND_NS, signals_forward()));
        waiting_poll(true);
        rings_drain();
        drain_events();
    }
}

static void finish(const char *reason) {
    hangs_finish(); /* before a scan wakes the threads */
    if (options.heap && !options.sample_bytes)
        scan_what_runs_on();
    uint64_t at = now_ns();
    entering_finish();
    if (options.preload)
        listener_close();
    images_finish_all();
    rings_drain();
    cpu_finish(at);
    probes_close();
    streams_finish();
    departed_poll(true);
    perf_look_for_new_cpus();
    perf_close();
    binaries_name_whole_run();
    trace_end(at, reason);
    binaries_rescue();
    chunk_folders_close();
    control_close();
    delivery_finish();
    report("finished");
}

static void prepare(pid_t command, char **argv) {
    struct rlimit files; /* one for each live image, one for each binary, and more to attach */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (!loop_init())
        fail(STATUS_CANNOT_RECORD, "cannot start the collector");
    signals_init(command, argv);
    /* Out of the terminal's reach, and of a kill meant for the job, the recording can be finished.
     */
    setsid();
    trace_open(options.output);
    control_open();
    clock_mark();
}

static void listen_for_agents(const struct listener_address *address) {
    if (options.preload)
        listener_open(address);
    scanning_init(address->token);
}

static int follow_command(pid_t pid) {
    int error = cpu_open_perf();
    if (!error && (error = perf_follow(pid, true)))
        perf_close();
    cpu_follow_command(pid);
    probes_open(pid);
    return error;
}

static int record_command(char **argv) {
    struct listener_address address;
    listener_choose_address(&address);
    struct launch launch;
    launch_prepare(&launch, &address);
    prepare(launch.pid, argv);
    listen_for_agents(&address);
    uint64_t start = now_ns();
    send_start(start, launch.pid, follow_command(launch.pid));
    waiting_init(launch.pid);
    report("starting %d", launch.pid);
    int error = launch_release(&launch);
    if (error) {
        if (options.preload)
            listener_close();
        signals_deinit();
        chunk_folders_abandon();
        errno = error;
        fail(launch_failure_status(error), "exec");
    }
    report("started %d %d", launch.pid, getpid());
    finish(record(start));

    const struct waiting *waiting;
    while (!(waiting = waiting_poll(false))->command_ended_at && !options.background)
        loop_run(signals_forward());
    signals_deinit();
    return waiting->status;
}

static int record_running(char **argv) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    if (options.stand_in) /* nothing else would end the recording */
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    prepare(0, argv);
    struct listener_address address;
    listener_choose_address(&address);
    listen_for_agents(&address);
    send_start(recording_began, 0, attach());
    probes_open(0);
    uint64_t start = now_ns();
    if (options.preload && !entering_begin(&address, &start) && !options.cpu && !*options.probes) {
        entering_finish();
        listener_close();
        chunk_folders_abandon();
        errno = EPERM;
        fail(STATUS_CANNOT_RECORD, "refused");
    }
    report("started 0 %d", getpid());
    if (options.snapshot)
        hangs_snapshot();
    finish(options.snapshot ? "snapshot" : record(start));
    return 0;
}

int main(int argc, char **argv) {
    if (!argc)
        return STATUS_CANNOT_RECORD;
    true_time_ensure(argv);
    arguments_parse(front_run(argv));
    _exit(options.target == LAUNCH ? record_command(argv) : record_running(argv));
}
