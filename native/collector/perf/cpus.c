#include "cpus.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "output/trace.h"
#include "rings.h"

#define MOST_CPUS 8192 /* the highest NR_CPUS */

struct cpus cpus;
static bool is_accounted_for[MOST_CPUS];

/* The list is like "0,2-5". */
static bool add_from_sysfs(bool *online) {
    static char list[5 * MOST_CPUS];
    read_file("/sys/devices/system/cpu/online", list, sizeof list);
    for (char *at = list; isdigit((unsigned char)*at); at += *at == ',') {
        unsigned long cpu = strtoul(at, &at, 10),
                      last = *at == '-' ? strtoul(at + 1, &at, 10) : cpu;
        for (; cpu <= last && cpu < MOST_CPUS; cpu++)
            online[cpu] = true;
    }
    return isdigit((unsigned char)*list);
}

static bool add_from_procfs(bool *online) {
    FILE *stat = fopen("/proc/stat", "re");
    bool found = false;
    char line[512];
    while (stat && fgets(line, sizeof line, stat) && !strncmp(line, "cpu", 3)) {
        unsigned long cpu =
            isdigit((unsigned char)line[3]) ? strtoul(line + 3, NULL, 10) : MOST_CPUS;
        if (cpu < MOST_CPUS)
            found = online[cpu] = true;
    }
    if (stat)
        fclose(stat);
    return found;
}

/* A container may be shown made-up lists that count from 0, but its affinity is true. */
static void add_from_affinity(bool *online) {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
    if (!sched_getaffinity(0, sizeof sets, sets))
        for (int cpu = 0; cpu < MOST_CPUS; cpu++)
            online[cpu] |= CPU_ISSET_S(cpu, sizeof sets, sets);
}

static bool find_online(bool *online) {
    bool is_listed = add_from_sysfs(online) || add_from_procfs(online);
    add_from_affinity(online);
    return is_listed;
}

static bool is_possible(int cpu) {
    struct perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.disabled = 1;
    int fd = event_open(&attributes, 0, cpu, 0);
    return fd < 0 ? errno != EINVAL : !close(fd);
}

void cpus_choose(void) {
    if (!find_online(is_accounted_for)) /* then it is every CPU that the kernel knows of */
        memset(is_accounted_for, true, sizeof is_accounted_for);
    cpus.numbers = allocate(MOST_CPUS * sizeof *cpus.numbers);
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        if (is_accounted_for[cpu])
            cpus.numbers[cpus.count++] = cpu;
    while (cpus.count > 1 && !is_possible(cpus.numbers[cpus.count - 1]))
        cpus.count--;
}

void cpus_poll(bool lose_events) {
    bool online[MOST_CPUS] = {0};
    if (!find_online(online))
        return;
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (online[cpu] && !is_accounted_for[cpu]) {
            event_begin(EVENT_cpu_online);
            PUT(uint64_t, now_ns());
            PUT(uint32_t, cpu);
            event_send(STREAM_PROCESSES);
        }
        is_accounted_for[cpu] = online[cpu] || (is_accounted_for[cpu] && !lose_events);
    }
}
