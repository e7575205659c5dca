#include "arguments.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/chunk.h"
#include "base/options.h"
#include "send/settings.h"
#include "tracing/filters.h"

static uint64_t parse_seconds(const char *text) {
    double seconds = strtod(text, NULL);
    return seconds >= 0 && seconds < 1e9 ? (uint64_t)(seconds * 1e9) : NEVER;
}

static size_t power_of_two_in(unsigned bytes) {
    return 1u << (31 - __builtin_clz(bytes | 1));
}

void arguments_parse(char **argv) {
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"preload", required_argument, NULL, 'p'},
        {"report-fd", required_argument, NULL, 'r'},
        {"stand-in", required_argument, NULL, 'i'},
        {"only", required_argument, NULL, '+'},
        {"skip", required_argument, NULL, '-'},
        {"select-afterwards", no_argument, NULL, 'a'},
        {"no-follow-fork", no_argument, NULL, 'f'},
        {"no-follow-exec", no_argument, NULL, 'e'},
        {"no-perf", no_argument, NULL, 'n'},
        {"background", no_argument, NULL, 'b'},
        {"duration", required_argument, NULL, 'd'},
        {"wait-timeout", required_argument, NULL, 'w'},
        {"cpu", no_argument, NULL, 'c'},
        {"off-cpu", no_argument, NULL, 'O'},
        {"frequency", required_argument, NULL, 'F'},
        {"sample-buffer", required_argument, NULL, 'U'},
        {"pid", required_argument, NULL, 'P'},
        {"cgroup", required_argument, NULL, 'G'},
        {"all", no_argument, NULL, 'A'},
        {"snapshot", no_argument, NULL, 'S'},
        {"read-elsewhere", no_argument, NULL, 'E'},
        {"no-heap", no_argument, NULL, 'H'},
        {"heap-sample", required_argument, NULL, 'M'},
        {"memcheck", no_argument, NULL, 'C'},
        {"holders", no_argument, NULL, '#'},
        {"rule", required_argument, NULL, 'R'},
        {"rules-by-default", no_argument, NULL, 'D'},
        {"filter", required_argument, NULL, '='},
        {"probe", required_argument, NULL, 'K'},
        {"no-ticks", no_argument, NULL, 'T'},
        {"trace-buffer", required_argument, NULL, 'B'},
        {"flight-recorder", required_argument, NULL, 'L'},
        {"rotate", required_argument, NULL, '@'},
        {"keep", required_argument, NULL, 'k'},
        SEND_OPTIONS,
        {0},
    };
    int argc = 0;
    while (argv[argc])
        argc++;
    char **only = options.only = allocate(argc * sizeof *only);
    char **skip = options.skip = allocate(argc * sizeof *skip);
    pid_t *pid = options.pids = allocate(argc * sizeof *pid);
    char **rule = options.rules = allocate(argc * sizeof *rule);
    char **probe = options.probes = allocate(argc * sizeof *probe);
    char **filters = allocate(argc * sizeof *filters), **filter = filters;
    bool valid = true, all = false, heap = true;
    for (int option; (option = getopt_long(argc, argv, "+o:", known, NULL)) != -1;) {
        /* clang-format off */
        switch (option) {
        case 'o': options.output = optarg; break;
        case 'p': options.preload = optarg; break;
        case 'r': fcntl(report_fd = atoi(optarg), F_SETFD, FD_CLOEXEC); break;
        case 'i': options.stand_in = atoi(optarg); break;
        case '+': *only++ = optarg; break;
        case '-': *skip++ = optarg; break;
        case 'a': options.select_in_agent = false; break;
        case 'f': options.follow_fork = false; break;
        case 'e': options.follow_exec = false; break;
        case 'n': options.use_perf = false; break;
        case 'b': options.background = true; break;
        case 'd': options.duration_ns = parse_seconds(optarg); break;
        case 'w': options.wait_ns = parse_seconds(optarg); break;
        case 'c': options.cpu = true; break;
        case 'O': options.cpu = options.off_cpu = true; break;
        case 'S': options.cpu = options.snapshot = true; break;
        case 'F': options.frequency = atoi(optarg); options.frequency_is_given = true; break;
        case 'U': options.sample_ring_bytes = power_of_two_in(atoi(optarg)); break;
        case 'P': *pid++ = atoi(optarg); break;
        case 'G': options.cgroup = optarg; break;
        case 'A': all = true; break;
        case 'E': options.read_elsewhere = true; break;
        case 'H': heap = false; break;
        case 'M': options.sample_bytes = strtoul(optarg, NULL, 10); break;
        case 'C': options.memcheck = true; break;
        case '#': options.holders = true; break;
        case 'R': *rule++ = optarg; break;
        case '=': *filter++ = optarg; break;
        case 'K': *probe++ = optarg; break;
        case 'D': options.rules_by_default = true; break;
        case 'T': options.use_ticks = false; break;
        case 'B': options.buffer_bytes = strtoull(optarg, NULL, 10); break;
        case 'L': options.flight_bytes = strtoull(optarg, NULL, 10); break;
        case '@': rotation.period_ns = MIN(parse_seconds(optarg), NEVER / 2); break;
        case 'k': if (strchr(optarg, 'B')) rotation.keep_bytes = strtoull(optarg, NULL, 10);
                  else rotation.keep_ns = parse_seconds(optarg);
                  break;
        default: valid &= send_option(option, optarg);
        }
        /* clang-format on */
    }
    while (*filters) /* only now can a mistake be reported */
        filters_add(*filters++);
    options.command = argv + optind;
    options.heap = options.preload && heap;
    options.target = all ? MACHINE : options.cgroup ? CGROUP : *options.pids ? PIDS : LAUNCH;
    bool launches = options.target == LAUNCH;
    options.tracks = options.cpu || !launches;
    if (!valid || !options.output || !options.frequency || launches == !*options.command ||
        (options.memcheck && (!launches || !options.heap || options.sample_bytes)) ||
        (options.preload ? all : !options.cpu && !*options.probes)) {
        errno = EINVAL;
        fail(STATUS_CANNOT_RECORD, "the options do not fit together");
    }
    options.read_elsewhere |= sending.is_on;
    send_options_end();
}
