#include "control.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/chunk.h"
#include "base/options.h"
#include "base/recording_folder.h"
#include "images/drain.h"
#include "images/images.h"
#include "images/leftovers.h"
#include "images/listener.h"
#include "images/news.h"
#include "images/scanning.h"
#include "output/trace.h"
#include "perf/rings.h"
#include "send/settings.h"
#include "tracing/probes.h"
#include "tracing/sources.h"
#include "tracing/streams.h"

#define SOCKET_NAME "control"

static struct watch listening = {-1, NULL};
/* Callers that wait for the end, and for a scan. */
static struct callers {
    int *fds;
    size_t count, capacity;
} stoppers, scanners;

static void catch_up(void) {
    listener_poll();
    images_poll();
    drain_all_events();
}

/* The agent wraps the allocator only if a rule at the start gives it cause. */
static bool allocator_is_wrapped(void) {
    char **rule = options.rules;
    while (*rule && strncmp(*rule, "Tlibc:", 6))
        rule++;
    return *rule;
}

static const char *change_rules(char sign, const char *glob) {
    if (!*options.rules)
        return "error it records no tracepoints; start it with --trace";
    if (sign == RULE_ENABLE && !strncmp(glob, "libc:", 5) && !allocator_is_wrapped())
        return "error libc's events must be named at the start; to begin with them off, give "
               "--trace 'libc:*' --trace '!libc:*'";
    catch_up();
    sources_add_rule(sign, glob);
    listener_note_rules_changed();
    images_note_rules_changed();
    catch_up(); /* with the images and tracepoints that came meanwhile */
    bool is_probe = probes_switch(glob, sign == RULE_ENABLE);
    return is_probe || sources_know_of(glob) ? "ok" : "unmatched";
}

static const char *begin_scan(void) {
    if (!options.heap)
        return "error it records no heap; start it with --heap";
    if (options.sample_bytes)
        return "error a sampled heap cannot be scanned; start it with --heap and no --heap-sample";
    catch_up();
    images_scan();
    return "ok";
}

/* A glance leaves out the totals, which are too large to write every second. */
static bool is_for_a_reader(const char *request) {
    return !strcmp(request, "refresh") || !strcmp(request, "glance");
}

static const char *obey(const char *request) {
    if (!strncmp(request, "enable ", 7))
        return change_rules(RULE_ENABLE, request + 7);
    if (!strncmp(request, "disable ", 8))
        return change_rules(RULE_DISABLE, request + 8);
    if (is_for_a_reader(request)) {
        catch_up();
        images_refresh();
        if (!strcmp(request, "refresh"))
            images_write_totals();
        news_write();
        return "ok";
    }
    if (!strcmp(request, "scan"))
        return begin_scan();
    if (strcmp(request, "snapshot"))
        return "error its collector does not know that request";
    catch_up();
    rings_drain();
    streams_snapshot();
    probes_write_totals();
    images_write_totals();
    return "ok";
}

static void on_request(struct watch *watch, uint32_t events) {
    (void)events;
    char request[1024] = "";
    if (recv(watch->fd, request, sizeof request - 1, MSG_DONTWAIT) > 0) {
        bool stops = !strcmp(request, "stop");
        const char *answer = stops ? "ok" : obey(request);
        if (*answer != 'e' && !is_for_a_reader(request)) {
            event_begin(EVENT_control);
            PUT(uint64_t, now_ns());
            put_string(request);
            event_send(STREAM_PROCESSES);
        }
        trace_flush();
        send(watch->fd, answer, strlen(answer), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (stops || (*answer != 'e' && !strcmp(request, "scan"))) { /* the caller waits for more */
            struct callers *callers = stops ? &stoppers : &scanners;
            loop_unwatch(watch);
            RESERVE(callers->fds, callers->capacity, callers->count + 1);
            callers->fds[callers->count++] = watch->fd;
            free(watch);
            return;
        }
    }
    close(watch->fd);
    free(watch);
}

static void on_caller(struct watch *watch, uint32_t events) {
    (void)events;
    int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) { /* out of descriptors: it would stay ready for ever */
        loop_unwatch(watch);
        return;
    }
    struct watch *caller = allocate(sizeof *caller);
    *caller = (struct watch){fd, on_request};
    loop_watch(caller);
}

void control_open(void) {
    /* The folder's own path may be too long for a socket's. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME,
             recording_fd);
    struct stat old; /* of an earlier run into this folder, which was killed */
    if (this_chunk.serial && !lstat(address.sun_path, &old) && S_ISSOCK(old.st_mode))
        unlink(address.sun_path);
    listening = (struct watch){socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), on_caller};
    if (!bind(listening.fd, (struct sockaddr *)&address, sizeof address) &&
        !listen(listening.fd, 16))
        loop_watch(&listening);
    leftovers_open();
    leftovers_add(address.sun_path, sending.is_on);
}

static void answer_and_hang_up(struct callers *callers, const char *answer) {
    while (callers->count) {
        int fd = callers->fds[--callers->count];
        if (answer)
            send(fd, answer, strlen(answer), MSG_DONTWAIT | MSG_NOSIGNAL);
        close(fd);
    }
}

void control_poll(void) {
    if (!scanners.count || scan_summary.under_way)
        return;
    char answer[96];
    snprintf(answer, sizeof answer, "%u %u %llu %llu", scan_summary.scanned, scan_summary.failed,
             (unsigned long long)scan_summary.longest_pause_ns,
             (unsigned long long)scan_summary.longest_scan_ns);
    trace_flush();
    answer_and_hang_up(&scanners, answer);
}

bool control_wants_stop(void) {
    return stoppers.count;
}

void control_close(void) {
    unlinkat(recording_fd, SOCKET_NAME, 0);
    close(listening.fd);
    leftovers_close();
    control_poll();
    answer_and_hang_up(&stoppers, NULL);
}
