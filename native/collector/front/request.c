#include "request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "send/frames.h"

struct request request;

enum kind {
    FLAG,
    UNDO,
    TEXT,
    LIST,
    PID_LIST,
    NUMBER,
    SIZE,
    TIME,
    LIMIT,
    HELP,
    VERSION,
    FOR_READING
};

/* One without help is for forktail itself, or is refused. */
static const struct option {
    char letter;
    const char *name;
    enum kind kind;
    void *place;
    const char *value, *help;
} known[] = {
    /* clang-format off */
    {'p', "pid", PID_LIST, &request.pids, "PID[,PID]", "Attach to these processes and their descendants."},
    {0, "cgroup", TEXT, &request.cgroup, "PATH", "Record a cgroup: a service, or a container."},
    {'a', "all", FLAG, &request.all, NULL, "Record the whole machine."},
    {'o', "output", TEXT, &request.output, "DIR", "A new folder; %p is the pid and %t the time."},
    {0, "heap", FLAG, &request.heap, NULL, "Record every allocation, and look for leaks."},
    {0, "heap-sample", SIZE, &request.heap_sample, "SIZE", "Record one allocation in about this many bytes."},
    {0, "memcheck", FLAG, &request.memcheck, NULL, "As --heap, and also find overflows and uses after free."},
    {0, "holders", FLAG, &request.holders, NULL, "As --heap, and find what holds the memory at every scan, however large the heap."},
    {0, "cpu", FLAG, &request.cpu, NULL, "Sample stacks from outside, with nothing injected."},
    {0, "off-cpu", FLAG, &request.off_cpu, NULL, "Also record where threads wait."},
    {'F', "frequency", NUMBER, &request.frequency, "HZ", "Samples a second; 999 by default."},
    {0, "sample-buffer", SIZE, &request.sample_buffer, "SIZE", "The kernel's buffer for each CPU; 4M by default, more with a high -F."},
    {0, "trace", LIST, &request.globs, "GLOB", "Record these tracepoints; a leading ! leaves them out."},
    {0, "trace-level", TEXT, &request.level, "LEVEL", "From debug, info, warning or error upwards."},
    {0, "trace-stacks", LIST, &request.stack_globs, "GLOB", "Give these tracepoints' events a stack."},
    {0, "filter", LIST, &request.filters, "EXPRESSION", "Record only events for which this is true; 'GLOB if ...' filters only some."},
    {0, "trace-buffer", SIZE, &request.trace_buffer, "SIZE", "How far a process may write ahead; 128M by default."},
    {0, "flight-recorder", SIZE, &request.flight_recorder, "SIZE", "Keep only the latest events."},
    {0, "only", LIST, &request.only, "SELECTOR", "Record only these heaps."},
    {0, "skip", LIST, &request.skip, "SELECTOR", "Do not record these heaps."},
    {0, "follow-fork", UNDO, &request.no_follow_fork, NULL, "Follow children (default)."},
    {0, "no-follow-fork", FLAG, &request.no_follow_fork, NULL, "Do not."},
    {0, "follow-exec", UNDO, &request.no_follow_exec, NULL, "Follow execs (default)."},
    {0, "no-follow-exec", FLAG, &request.no_follow_exec, NULL, "Do not."},
    {0, "duration", TIME, &request.duration, "TIME", "Stop recording after this long; the command runs on."},
    {0, "wait-timeout", TIME, &request.wait_timeout, "TIME", "How long descendants may outlive the command."},
    {0, "rotate", TIME, &request.rotate, "TIME", "Begin a new chunk in the folder this often."},
    {0, "keep", LIMIT, &request.keep, "SIZE|TIME", "Delete the oldest chunks beyond this, such as 2G or 7d."},
    {0, "no-wait", FLAG, &request.no_wait, NULL, "The same as --wait-timeout 0."},
    {0, "background", FLAG, &request.background, NULL, "The command keeps this pid."},
    {0, "to", TEXT, &request.to, "HOST:PORT", "Stream to a forktail relay, and keep only what it does not take."},
    {0, "token-file", TEXT, &request.token_file, "FILE", "The relay's token; by default FORKTAIL_TOKEN."},
    {0, "spool", SIZE, &request.spool, "SIZE", "How much may wait in memory; 256M, or an eighth of it."},
    {0, "relay-timeout", TIME, &request.relay_timeout, "TIME", "How long the end waits for progress; 10s by default."},
    {0, "resume", TEXT, &request.resume, "DIR", "Record nothing, and send --to what a run had to keep in DIR."},
    {'q', "quiet", FLAG, &request.quiet, NULL, "Do not say where the recording is."},
    {'h', "help", HELP, NULL, NULL, "Show this message."},
    {0, "version", VERSION, NULL, NULL, "Show the version of the relay's protocol."},
    {0, "to-fds", TEXT, &request.to_fds, "IN,OUT", NULL},
    {0, "snapshot", FLAG, &request.snapshot, NULL, NULL},
    {0, "print-plan", FLAG, &request.print_plan, NULL, NULL},
    {0, "fail-on-error", FOR_READING, NULL, NULL, NULL},
    {0, "fail-on-leak", FOR_READING, NULL, NULL, NULL},
    {0, "leak-kinds", FOR_READING, NULL, NULL, NULL},
    {0, "suppressions", FOR_READING, NULL, NULL, NULL},
    {0, "no-default-suppressions", FOR_READING, NULL, NULL, NULL},
    {0, "debug-dir", FOR_READING, NULL, NULL, NULL},
    {0, "debuginfod", FOR_READING, NULL, NULL, NULL},
    {0, "interpreter-frames", FOR_READING, NULL, NULL, NULL},
    {0, "sysroot", FOR_READING, NULL, NULL, NULL},
    {0, "json", FOR_READING, NULL, NULL, NULL},
    /* clang-format on */
};
#define EACH_OPTION(option) \
    for (const struct option *option = known; option < known + COUNT_OF(known); option++)

static _Noreturn void show_help(void) {
    puts("Usage: forktail-collect [OPTIONS] [-- COMMAND [ARG]...]\n\n"
         "  Run a command or attach to a process, and record it and every descendant, as\n"
         "  forktail record does. Read the recording on a machine that has forktail.\n\n"
         "  With none of --heap, --cpu and --trace, a command gets all three and an attach\n"
         "  --cpu. Sizes are as 512K or 64M, and times as 500ms or 5m. An option that takes\n"
         "  a GLOB or a SELECTOR may be repeated. The exit status is the command's.\n\n"
         "  forktail-collect --heap -o /tmp/run -- ./app --port 8080\n"
         "  forktail-collect -p 4211 --duration 30s --to workstation:5400\n\nOptions:");
    EACH_OPTION(option) {
        const char *letter = option->letter ? formatted("-%c, ", option->letter) : "";
        const char *value = option->value ? option->value : "";
        if (option->help)
            printf("  %-24s%s\n", formatted("%s--%s %s", letter, option->name, value),
                   option->help);
    }
    exit(0);
}

struct unit {
    const char *name;
    double factor;
};

/* A plain decimal number, then one of the units. */
static double parse_quantity(const char *text, const struct unit *units, bool any_case) {
    text += strspn(text, " \t\n");
    char *digits = strndup(text, strspn(text, "0123456789.")), *end;
    double number = strtod(digits, &end);
    text += strlen(digits);
    text += strspn(text, " ");
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    for (; end > digits && !*end && units->name; units++)
        if (strlen(units->name) == length &&
            !(any_case ? strncasecmp : strncmp)(text, units->name, length))
            return number * units->factor;
    return NOT_GIVEN;
}

static double parse_size(const char *name, const char *text) {
#define SPELLINGS(letter, shift)                      \
    {letter, 1 << shift}, {letter "b", 1 << shift}, { \
        letter "ib", 1 << shift                       \
    }
    static const struct unit units[] = {
        SPELLINGS("", 0), SPELLINGS("k", 10), SPELLINGS("m", 20), SPELLINGS("g", 30), {0}};
    double bytes = parse_quantity(text, units, true);
    if (bytes < 0)
        REFUSE("--%s: '%s' is not a size; write it as 512K, 64M or 1G", name, text);
    return (uint64_t)MIN(bytes, 1e18);
}

static double parse_time(const char *name, const char *text) {
    static const struct unit units[] = {{"ms", .001}, {"s", 1},     {"", 1}, {"m", 60},
                                        {"h", 3600},  {"d", 86400}, {0}};
    double seconds = parse_quantity(text, units, false);
    if (seconds < 0)
        REFUSE("--%s: '%s' is not a time; write it as 500ms, 30s, 5m or 2h", name, text);
    return seconds;
}

/* 5m is a time, and 5M a size. */
static const char *parse_limit(const char *name, const char *text) {
    const char *unit = text + strspn(text, " 0123456789.");
    bool is_time = *unit && (!strcmp(unit, "ms") || (!unit[1] && strchr("smhd", *unit)));
    double limit = *unit ? (is_time ? parse_time : parse_size)(name, text) : 0;
    if (limit < (is_time ? .001 : 1 << 20))
        REFUSE("--keep takes a size of 1M or more, such as 2G, or a time, such as 90m or 7d");
    return formatted(is_time ? "%fs" : "%.0fB", limit);
}

static bool is_number(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

/* Takes the output of pgrep and pidof as it is. */
static void parse_pids(const char *text) {
    const char *between = ", \t\r\n";
    char *word = strtok(copy_string(text), between);
    do {
        if (!word || !is_number(word) || !strtod(word, NULL))
            REFUSE("--pid: '%s' is not a pid", word ? word : "");
        words_add(&request.pids, word);
    } while ((word = strtok(NULL, between)));
}

static void take(const struct option *option, const char *value) {
    switch (option->kind) {
    case FLAG:
    case UNDO:
        *(bool *)option->place = option->kind == FLAG;
        break;
    case TEXT:
        *(const char **)option->place = value;
        break;
    case LIST:
        words_add(option->place, value);
        break;
    case PID_LIST:
        parse_pids(value);
        break;
    case NUMBER:
        if (!is_number(value))
            REFUSE("--%s: '%s' is not a whole number above 0", option->name, value);
        *(double *)option->place = strtod(value, NULL);
        break;
    case SIZE:
    case TIME:
        *(double *)option->place =
            (option->kind == SIZE ? parse_size : parse_time)(option->name, value);
        break;
    case LIMIT:
        *(const char **)option->place = parse_limit(option->name, value);
        break;
    case HELP:
        show_help();
    case VERSION:
        printf("forktail-collect, protocol %d\n", PROTOCOL_VERSION);
        exit(0);
    case FOR_READING:
        REFUSE("--%s is for reading a recording, which needs Python; give it to forktail leaks on "
               "another machine, or run forktail record --ssh there",
               option->name);
    }
}

/* These two return the last word that they have used. */
static char **take_with_value(const struct option *option, const char *joined, char **word) {
    if (option->value && !joined && !(joined = *++word))
        REFUSE("--%s needs a value: %s", option->name, option->value);
    take(option, joined);
    return word;
}

static char **take_long(char **word) {
    const char *equals = strchr(*word, '=');
    char *name = strndup(*word + 2, strcspn(*word + 2, "="));
    EACH_OPTION(option) {
        if (strcmp(name, option->name))
            continue;
        if (equals && !option->value && option->kind != FOR_READING)
            REFUSE("--%s takes no value", name);
        return take_with_value(option, equals ? equals + 1 : NULL, word);
    }
    if (!strcmp(name, "usdt-binary") || !strcmp(name, "usdt-string"))
        REFUSE("--%s needs Python; install forktail on this machine, and run record", name);
    if (after_prefix(name, "ssh"))
        REFUSE("--%s needs Python; give it to forktail record on your workstation", name);
    REFUSE("there is no option --%s; forktail-collect --help lists them", name);
}

static char **take_letters(char **word) {
    for (const char *letter = *word + 1; *letter; letter++) {
        const struct option *found = NULL;
        EACH_OPTION(option) {
            found = option->letter == *letter ? option : found;
        }
        if (!found)
            REFUSE("there is no option -%c; forktail-collect --help lists them", *letter);
        if (found->value)
            return take_with_value(found, letter[1] ? letter + 1 : NULL, word);
        take(found, NULL);
    }
    return word;
}

void request_parse(char **argv) {
    EACH_OPTION(option) {
        if (option->kind == NUMBER || option->kind == SIZE || option->kind == TIME)
            *(double *)option->place = NOT_GIVEN;
    }
    char **word = argv + 1;
    for (; *word && **word == '-' && (*word)[1] && strcmp(*word, "--"); word++)
        word = (*word)[1] == '-' ? take_long(word) : take_letters(word);
    request.command = word + (*word && !strcmp(*word, "--"));
}
