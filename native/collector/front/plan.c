#include "plan.h"

#include <stdlib.h>
#include <string.h>

#include "staging.h"
#include "targets.h"
#include "tracing/expression.h"

#define DEFAULT_FREQUENCY 999
#define FINEST_TIMER_HZ 100000
#define RATE_SETTING "kernel.perf_event_max_sample_rate"
#define GIVEN(number) ((number) != NOT_GIVEN)
#define EACH(word, list) for (char **word = (list).items; word && *word; word++)

static bool heap, cpu, trace;

static void choose_parts(void) {
    bool names_heap =
        request.heap || request.memcheck || request.holders || GIVEN(request.heap_sample);
    bool by_default = !(names_heap || request.cpu || request.globs.count);
    heap = names_heap || (*request.command && by_default);
    trace = request.globs.count || (*request.command && by_default);
    cpu = request.cpu || request.off_cpu || by_default;
}

static void check(void) {
    int named = !!*request.command + !!request.pids.count + !!request.cgroup + request.all;
    if (!named)
        REFUSE("there is no command to record; put it after --, or give -p PID");
    if (named > 1)
        REFUSE("give only one of a command, -p, --cgroup and --all");
    if (request.background && !*request.command)
        REFUSE("--background is for a command that forktail launches");
    if (request.all && (heap || trace))
        REFUSE("--all loads nothing into processes; for --heap and --trace, give -p or --cgroup");
    if (request.memcheck && GIVEN(request.heap_sample))
        REFUSE("--memcheck needs every block; leave --heap-sample out");
    if (request.holders && GIVEN(request.heap_sample))
        REFUSE("--holders needs every block; leave --heap-sample out");
    if (request.memcheck && !*request.command)
        REFUSE("--memcheck moves blocks, so it cannot attach; launch the command under it");
    if (GIVEN(request.heap_sample) && (request.heap_sample < 1 || request.heap_sample > 1 << 30))
        REFUSE("--heap-sample takes a size from 1 to 1G; 512K suits most programs");
    if (!trace && (request.level || request.stack_globs.count || GIVEN(request.trace_buffer) ||
                   GIVEN(request.flight_recorder)))
        REFUSE("--flight-recorder and the --trace-* options need --trace");
    if (!trace && request.filters.count)
        REFUSE("--filter is for tracepoints; add --trace");
    if (!heap && (request.only.count || request.skip.count))
        REFUSE("--only and --skip choose heaps; read one process with --process");
    if (!cpu && GIVEN(request.frequency))
        REFUSE("-F and --off-cpu are for CPU samples; add --cpu");
    double ring = request.sample_buffer;
    if (GIVEN(ring) && (!cpu || ring < 64 << 10 || ring > 256 << 20))
        REFUSE("--sample-buffer goes with --cpu, and takes a size from 64K to 256M");
    if (GIVEN(request.rotate) && request.rotate < .01)
        REFUSE("--rotate takes a time of 10ms or more; 1m suits most services");
    if (request.keep && !GIVEN(request.rotate))
        REFUSE("--keep deletes old chunks, so it needs --rotate");
    if (!request.to && !request.to_fds &&
        (request.token_file || GIVEN(request.spool) || GIVEN(request.relay_timeout)))
        REFUSE("--token-file, --spool and --relay-timeout need --to");
}

static void add_number(struct words *plan, const char *name, double number) {
    if (GIVEN(number))
        words_add(plan, formatted("--%s=%.19g", name, number));
}

static void add_text(struct words *plan, const char *name, const char *text) {
    if (text)
        words_add(plan, formatted("--%s=%s", name, text));
}

static void add_switch(struct words *plan, const char *name, bool is_wanted) {
    if (is_wanted)
        words_add(plan, name);
}

static bool is_set(const char *variable) {
    return getenv(variable) && *getenv(variable);
}

static void add_frequency(struct words *plan) {
    char text[32];
    bool is_known = read_file("/proc/sys/kernel/perf_event_max_sample_rate", text, sizeof text) > 0;
    int limit = is_known && atoi(text) > 0 ? MIN(atoi(text), FINEST_TIMER_HZ) : FINEST_TIMER_HZ;
    if (!GIVEN(request.frequency)) { /* a kernel lowers its limit if sampling takes too long */
        add_number(plan, "frequency", limit < DEFAULT_FREQUENCY ? limit : NOT_GIVEN);
        return;
    }
    if (request.frequency < 1 || request.frequency > limit)
        REFUSE("-F %.0f is outside what this kernel allows; give 1 to %d%s", request.frequency,
               limit, limit < FINEST_TIMER_HZ ? ", or raise " RATE_SETTING : "");
    add_number(plan, "frequency", request.frequency);
}

static void add_rule(struct words *plan, char sign, const char *glob) {
    bool is_valid = *glob;
    for (const unsigned char *at = (const unsigned char *)glob; *at; at++)
        is_valid &= *at >= ' ' && *at != ';' && *at != 0x7f;
    if (!is_valid)
        REFUSE("'%s' cannot match an event; write a glob such as 'app:*'", glob);
    if (sign == 'T' && (after_prefix(glob, "kernel:") || after_prefix(glob, "usdt:")))
        REFUSE("--trace %s needs Python; install forktail on this machine, and run record", glob);
    words_add(plan, formatted("--rule=%c%s", sign, glob));
}

static void add_level(struct words *plan) {
    static const char *const levels[] = {
        "emerg",        "alert",      "crit",           "error",         "warning",
        "notice",       "info",       "debug_system",   "debug_program", "debug_process",
        "debug_module", "debug_unit", "debug_function", "debug_line",    "debug"};
    size_t level = 0;
    while (level < COUNT_OF(levels) && strcasecmp(request.level, levels[level]))
        level++;
    if (level == COUNT_OF(levels))
        REFUSE("'%s' is no level; choose from debug, info, warning, error, or LTTng's",
               request.level);
    words_add(plan, formatted("--rule=L%c", (int)('a' + level)));
}

static void refuse_filter(const char *why) {
    REFUSE("%s", why);
}

static void add_tracing(struct words *plan) {
    if (request.level)
        add_level(plan);
    size_t before = plan->count;
    EACH(glob, request.globs) {
        if (**glob != '!')
            add_rule(plan, 'T', *glob);
    }
    if (plan->count == before)
        add_rule(plan, 'T', "*");
    EACH(glob, request.globs) {
        if (**glob == '!')
            add_rule(plan, 'X', *glob + 1);
    }
    EACH(glob, request.stack_globs) {
        add_rule(plan, 'S', *glob);
    }
    EACH(text, request.filters) {
        add_text(plan, "filter", expression_compile(*text, refuse_filter).text);
    }
    double buffer = request.trace_buffer;
    if (GIVEN(buffer) && (buffer < 128 << 10 || buffer > 1 << 30))
        REFUSE("--trace-buffer takes a size from 128K to 1G");
    if (GIVEN(request.flight_recorder) && request.flight_recorder < 4 << 10)
        REFUSE("--flight-recorder takes a size of 4K or more");
    add_number(plan, "trace-buffer", buffer);
    add_number(plan, "flight-recorder", request.flight_recorder);
    add_switch(plan, "--no-ticks", is_set("FORKTAIL_NO_TSC"));
    add_switch(plan, "--rules-by-default", !request.globs.count);
}

const char *plan_checked_address(const char *text) {
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    int length = colon ? colon - text : 0, digits = strspn(port, "0123456789");
    bool is_bracketed = length > 2 && *text == '[' && colon[-1] == ']';
    int plain = is_bracketed ? 2 + strcspn(text + 1, " []") : strcspn(text, " :/[]");
    if (!digits || digits > 5 || port[digits] || atoi(port) > 0xffff || plain < length)
        REFUSE("'%s' is not an address; write it as host:5400 or [::1]:5400", text);
    if (!atoi(port))
        REFUSE("--to cannot have port 0; give the port that the relay printed");
    return length ? text : formatted("127.0.0.1:%s", port);
}

static void add_destination(struct words *plan) {
    if (GIVEN(request.spool) && request.spool < 64 << 10)
        REFUSE("--spool is too small for a packet; give at least 64K");
    add_text(plan, "to", request.to ? plan_checked_address(request.to) : NULL);
    add_text(plan, "to-fds", request.to_fds);
    add_text(plan, "token-file", request.token_file);
    add_number(plan, "spool", request.spool);
    add_number(plan, "relay-timeout", request.relay_timeout);
}

/* Not ids, nor titles such as "nginx: worker", which only the collector sees. */
static bool agent_can_match(const char *selector) {
    const char *digits = selector + (*selector == 'p');
    bool is_ascii = true;
    for (const char *at = selector; *at; at++)
        is_ascii &= !(*at & 0x80);
    return is_ascii && digits[strspn(digits, "0123456789")] && !strpbrk(selector, " :;");
}

/* Returns whether the agent can match them all. */
static bool add_selectors(struct words *plan) {
    bool in_agent = true;
    EACH(selector, request.only) {
        add_text(plan, "only", *selector);
        in_agent &= agent_can_match(*selector);
    }
    EACH(selector, request.skip) {
        add_text(plan, "skip", *selector);
        in_agent &= agent_can_match(*selector);
    }
    return in_agent;
}

void plan_make(struct words *plan) {
    choose_parts();
    check();
    if (request.cgroup)
        targets_add_cgroup(plan, request.cgroup);
    EACH(pid, request.pids) {
        add_number(plan, "pid", targets_checked_pid(*pid));
    }
    if (cpu)
        add_frequency(plan);
    add_number(plan, "sample-buffer", request.sample_buffer);
    if (trace)
        add_tracing(plan);
    add_destination(plan);
    if (heap || trace || (request.background && getpid() == 1)) /* to wait for us at its exit */
        add_text(plan, "preload", staging_preload(*plan->items, !*request.command));
    add_number(plan, "heap-sample", request.heap_sample);
    bool selects_in_agent = add_selectors(plan);
    add_number(plan, "rotate", request.rotate);
    add_text(plan, "keep", request.keep);
    add_number(plan, "duration", request.duration);
    add_number(plan, "wait-timeout", request.no_wait ? 0 : request.wait_timeout);
    add_switch(plan, "--no-heap", !heap);
    add_switch(plan, "--memcheck", request.memcheck);
    add_switch(plan, "--holders", request.holders);
    add_switch(plan, "--cpu", cpu);
    add_switch(plan, "--off-cpu", request.off_cpu);
    add_switch(plan, "--all", request.all);
    add_switch(plan, "--snapshot", request.snapshot);
    add_switch(plan, "--select-afterwards", !selects_in_agent);
    add_switch(plan, "--no-follow-fork", request.no_follow_fork);
    add_switch(plan, "--no-follow-exec", request.no_follow_exec);
    add_switch(plan, "--no-perf", is_set("FORKTAIL_NO_PERF"));
}
