#include "sleeps.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"
#include "call.h"
#include "machine.h"

/* The scheduler's clock is not adjusted as ours is, which is by 1 part in 2,000 at the most. */
#define DRIFT_PART 1024
/* Less is not worth a finisher. */
#define SHORTEST_NS (10 * MILLISECOND_NS)

/* From each CPU's clock to ours, or 0. The first stands still while a hypervisor has the CPU. */
static uint64_t offsets[CPU_SETSIZE];

struct schedule {
    uint64_t ran_at; /* by its CPU's clock */
    long switches;   /* voluntary ones */
};

static struct schedule read_schedule(pid_t tid) {
    char text[4096];
    read_proc(tid, "sched", text, sizeof text);
    const char *start = strstr(text, "\nse.exec_start"), *count = strstr(text, "\nnr_voluntary_");
    unsigned long long ms = 0, ns = 0;
    long switches = 0;
    if (start && count) {
        sscanf(start, "%*s : %llu.%llu", &ms, &ns);
        sscanf(count, "%*s : %ld", &switches);
    }
    return (struct schedule){ms * MILLISECOND_NS + ns, switches};
}

/* Only a thread that runs there can read it. */
static uint64_t offset_of(unsigned cpu) {
    cpu_set_t before, there;
    if (cpu >= CPU_SETSIZE || offsets[cpu])
        return cpu < CPU_SETSIZE ? offsets[cpu] : 0;
    CPU_ZERO(&there);
    CPU_SET(cpu, &there);
    if (sched_getaffinity(0, sizeof before, &before) || sched_setaffinity(0, sizeof there, &there))
        return 0;
    uint64_t ran_at = read_schedule(syscall(SYS_gettid)).ran_at;
    offsets[cpu] = ran_at ? (now_ns() - ran_at) | 1 : 0;
    sched_setaffinity(0, sizeof before, &before);
    return offsets[cpu];
}

void sleeps_begin(void) {
    memset(offsets, 0, sizeof offsets);
}

struct sleep sleep_of(pid_t pid, pid_t tid) {
    char text[16];
    struct proc_stat stat;
    if (read_proc(tid, "syscall", text, sizeof text) <= 0 ||
        !call_timeout_argument(MACHINE_ABI, *text == 'r' ? -1 : atol(text)))
        return (struct sleep){0, 0};
    struct schedule schedule = read_schedule(tid);
    bool is_asleep = schedule.ran_at && procfs_stat(pid, tid, &stat) && stat.state == 'S';
    uint64_t offset = is_asleep ? offset_of(stat.cpu) : 0;
    return (struct sleep){offset ? schedule.ran_at + offset : 0, schedule.switches};
}

uint64_t sleep_length(pid_t tid, struct sleep sleep) {
    uint64_t now = now_ns();
    if (!sleep.since || sleep.since + SHORTEST_NS > now ||
        read_schedule(tid).switches != sleep.switches + 1)
        return 0;
    return now - sleep.since - (now - sleep.since) / DRIFT_PART;
}
