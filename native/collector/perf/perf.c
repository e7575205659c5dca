#include "perf.h"

#include <errno.h>
#include <glob.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/options.h"
#include "cpus.h"
#include "machine.h"

#define TASK_RING_BYTES (256u << 10)
#define EXIT_RING_BYTES (32u << 10)
/* At RING_FREQUENCY, this lasts a collector that is held up for an eighth of a second. */
#define SAMPLE_RING_BYTES (4u << 20)
#define RING_FREQUENCY 1000u
#define GROWN_RING_BYTES (16u << 20)
#define ALL_GROWN_RINGS_BYTES (128u << 20)
/* This covers all but a few in a thousand of real programs' stacks. */
#define STACK_BYTES (32u << 10)
#define SAMPLES_IN_A_RING 16
#define ACCOUNTED_TREES 16
/* Every fork copies an event for each. */
#define ACCOUNTED_CPUS 32

struct sampling sampling;

struct descriptors {
    int *items;
    size_t count, capacity;
};

static struct family {
    struct perf_event_attr attributes;
    int *rings; /* in the order of `cpus`; -1 for one that has just gone offline */
    struct descriptors events;
} tasks, samples, exits;
static struct id_map owners;
static bool is_too_old;
static size_t tasks_gone, tasks_in_total = SIZE_MAX, samples_in_total = SIZE_MAX;

static void remember(struct descriptors *list, int fd) {
    RESERVE(list->items, list->capacity, list->count + 1);
    list->items[list->count++] = fd;
}

static void close_from(struct descriptors *list, size_t kept) {
    while (list->count > kept)
        close(list->items[--list->count]);
}

static int try_on_self(struct perf_event_attr attributes) {
    attributes.disabled = 1;
    int fd = event_open(&attributes, 0, -1, 0);
    return fd < 0 ? errno : close(fd);
}

/* Returns 0 if there is no cycle counter that works and that all the cores share. */
static double measure_ns_per_cycle(void) {
    glob_t kinds = {0};
    glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &kinds);
    bool cores_differ = kinds.gl_pathc > 1;
    globfree(&kinds);
    struct perf_event_attr attributes =
        event_attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    int fd = cores_differ ? -1 : event_open(&attributes, 0, -1, 0);
    if (fd < 0)
        return 0;
    uint64_t before = 0, after = 0, start = own_cpu_ns();
    bool counted = read(fd, &before, sizeof before) > 0;
    for (uint64_t end = now_ns() + 2 * MILLISECOND_NS; now_ns() < end;)
        for (volatile int i = 0; i < 10000; i++)
            ;
    counted &= read(fd, &after, sizeof after) > 0 && after > before;
    double taken = own_cpu_ns() - start;
    close(fd);
    return counted ? taken / (after - before) : 0;
}

/* Asks for the most, and gives up what this kernel or this user cannot have. */
static int choose_sampling(bool by_cycles) {
    struct perf_event_attr *event = &samples.attributes;
    *event = by_cycles ? event_attributes(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)
                       : event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    event->freq = sampling.by_cycles = by_cycles;
    event->sample_period = by_cycles ? options.frequency : SECOND_NS / options.frequency;
    event->sample_type |= TICK_FIELDS;
    event->sample_regs_user = MACHINE_PERF_MASK;
    event->sample_stack_user = STACK_BYTES;
    event->exclude_idle = !by_cycles;
    event->exclude_callchain_user = event->exclude_callchain_kernel = 1;
    event->read_format = FORMAT_LOST;
    if (try_on_self(*event) == EINVAL)
        event->read_format = 0;
    event->exclude_kernel = event->exclude_callchain_kernel = 0;
    sampling.in_kernel = !try_on_self(*event);
    event->exclude_kernel = event->exclude_callchain_kernel = !sampling.in_kernel;
    return try_on_self(*event);
}

static int choose_task_records(void) {
    struct perf_event_attr *event = &tasks.attributes;
    *event = event_attributes(PERF_TYPE_SOFTWARE,
                              options.cpu ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY);
    event->mmap = event->mmap2 = event->comm = event->comm_exec = event->task = 1;
#ifdef PERF_RECORD_MISC_MMAP_BUILD_ID
    event->build_id = options.tracks;
    if (try_on_self(*event) == EINVAL)
        event->build_id = 0;
#endif
    return try_on_self(*event);
}

/* Halves `size` until the locked memory that this user may have is enough for every CPU. */
static int open_rings(struct family *family, size_t *size, const struct ring_reader *reader) {
    size_t before = rings_count();
    family->rings = allocate(cpus.count * sizeof *family->rings);
    for (int cpu = 0; cpu < (int)cpus.count; cpu++) {
        family->rings[cpu] = ring_open(cpus.numbers[cpu], *size, reader);
        int error = errno;
        if (family->rings[cpu] >= 0 || error == ENODEV)
            continue;
        rings_keep(before);
        if (error != ENOBUFS || *size <= 4u * getpagesize())
            return error;
        *size /= 2;
        cpu = -1;
    }
    return 0;
}

/* A higher rate gets a larger ring, so that it lasts as long. */
static size_t wanted_sample_bytes(void) {
    if (options.sample_ring_bytes)
        return options.sample_ring_bytes;
    size_t size = SAMPLE_RING_BYTES;
    size_t most = MIN(GROWN_RING_BYTES, ALL_GROWN_RINGS_BYTES / cpus.count);
    for (unsigned rate = RING_FREQUENCY; rate < options.frequency && 2 * size <= most; rate *= 2)
        size *= 2;
    return size;
}

static int open_all_rings(const struct perf_readers *readers) {
    cpus_choose();
    struct rlimit locked = {0, 0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    bool is_tight =
        options.cpu && geteuid() && locked.rlim_cur / cpus.count < SAMPLE_RING_BYTES / 4;
    size_t task_bytes = MAX(TASK_RING_BYTES >> is_tight, getpagesize() + 0u);
    size_t sample_bytes = wanted_sample_bytes();
    int error = open_rings(&tasks, &task_bytes, readers->tasks);
    if (error || !options.cpu || (error = open_rings(&samples, &sample_bytes, readers->ticks)))
        return error;
    sampling.stack_bytes = MIN(STACK_BYTES, sample_bytes / SAMPLES_IN_A_RING);
    samples.attributes.sample_stack_user = sampling.stack_bytes;
    size_t exit_bytes = MAX(EXIT_RING_BYTES, getpagesize() + 0u);
    if (cpus.count <= ACCOUNTED_CPUS && open_rings(&exits, &exit_bytes, readers->exits)) {
        free(exits.rings);
        exits.rings = NULL;
    }
    return 0;
}

bool perf_is_too_old(void) {
    return is_too_old;
}

int perf_open(const struct perf_readers *readers) {
    int error = options.use_perf ? choose_task_records() : ENOTSUP;
    if (!error && options.cpu) {
        sampling.ns_per_count = measure_ns_per_cycle();
        if (!sampling.ns_per_count || choose_sampling(true)) {
            sampling.ns_per_count = 1;
            error = choose_sampling(false);
        }
    }
    is_too_old = error == ENOSYS || error == EINVAL || error == E2BIG;
    if (error || (error = open_all_rings(readers)))
        perf_close();
    return error;
}

static int open_into(struct descriptors *list, struct perf_event_attr *attributes, pid_t pid,
                     int cpu, unsigned long flags, int ring) {
    int fd = event_open(attributes, pid, cpu, flags);
    if (fd < 0) /* the CPU may have gone offline */
        return errno == ENODEV ? 0 : errno;
    remember(list, fd);
    if (!leaves_spare_descriptors(fd))
        return EMFILE;
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring) || ioctl(fd, PERF_EVENT_IOC_ID, &id))
        return errno;
    *id_map_slot(&owners, id) = attributes->inherit ? pid : 0;
    return 0;
}

static int open_on_every_cpu(pid_t pid, unsigned long flags) {
    size_t task_count = tasks.events.count, sample_count = samples.events.count;
    int error = 0;
    for (struct family *family = &tasks; family && !error;
         family = family == &tasks && options.cpu ? &samples : NULL)
        for (int cpu = 0; cpu < (int)cpus.count && !error; cpu++)
            if (family->rings[cpu] >= 0)
                error = open_into(&family->events, &family->attributes, pid, cpus.numbers[cpu],
                                  flags, family->rings[cpu]);
    if (error) {
        close_from(&tasks.events, task_count);
        close_from(&samples.events, sample_count);
    }
    return error;
}

/* Has each descendant report its CPU time as it exits. It writes to every CPU's ring, which a ring
 * is not made for, so these records get rings that nothing else depends on. One event for all CPUs
 * would be cheaper, but newer kernels give it no ring. */
static void account_for_descendants(pid_t tid) {
    static size_t trees;
    if (!exits.rings || trees++ >= ACCOUNTED_TREES)
        return;
    /* One that is not inherited keeps the kernel from swapping the thread's events with a child's,
     * which would then report nothing. */
    struct perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    int fd = event_open(&attributes, tid, -1, 0);
    if (fd >= 0)
        remember(&exits.events, fd);
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.inherit = attributes.inherit_stat = 1;
    for (int cpu = 0; cpu < (int)cpus.count; cpu++)
        if (exits.rings[cpu] >= 0 &&
            open_into(&exits.events, &attributes, tid, cpus.numbers[cpu], 0, exits.rings[cpu]))
            return;
}

int perf_follow(pid_t tid, bool is_main_thread) {
    tasks.attributes.inherit = samples.attributes.inherit = 1;
    samples.attributes.disabled = samples.attributes.enable_on_exec = options.target == LAUNCH;
    int error = open_on_every_cpu(tid, 0);
    if (!error && is_main_thread && tasks_in_total == SIZE_MAX)
        account_for_descendants(tid);
    return error;
}

int perf_watch_cpus(int cgroup_fd) {
    int error = open_on_every_cpu(cgroup_fd, cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP);
    sampling.watches_cpus = !error;
    return error;
}

void perf_look_for_new_cpus(void) {
    if (perf_is_open())
        cpus_poll(sampling.watches_cpus);
}

void perf_close_total(void) {
    tasks_in_total = MIN(tasks_in_total, tasks.events.count);
    samples_in_total = MIN(samples_in_total, samples.events.count);
}

static void disable_from(const struct descriptors *list, size_t first, const struct id_map *kept) {
    uint64_t id;
    for (size_t i = first; i < list->count; i++)
        if (!ioctl(list->items[i], PERF_EVENT_IOC_ID, &id) &&
            !id_map_find(kept, perf_event_owner(id)))
            ioctl(list->items[i], PERF_EVENT_IOC_DISABLE, 0);
}

void perf_keep_only(const struct id_map *counted_owners) {
    disable_from(&tasks.events, tasks_in_total, counted_owners);
    disable_from(&samples.events, samples_in_total, counted_owners);
}

bool perf_is_open(void) {
    return rings_count();
}

void perf_close(void) {
    close_from(&tasks.events, 0);
    close_from(&samples.events, 0);
    close_from(&exits.events, 0);
    rings_keep(0);
}

bool perf_alive(void) {
    for (; tasks_gone < tasks.events.count; tasks_gone++) {
        struct pollfd event = {tasks.events.items[tasks_gone], 0, 0};
        if (poll(&event, 1, 0) <= 0)
            return true;
    }
    return false;
}

pid_t perf_event_owner(uint64_t event) {
    return id_map_find(&owners, event);
}

static uint64_t sum_of(const struct descriptors *list, int field) {
    uint64_t sum = 0;
    for (size_t i = 0; i < list->count; i++) {
        uint64_t values[2] = {0, 0};
        sum += read(list->items[i], values, sizeof values) > 0 ? values[field] : 0;
    }
    return sum;
}

uint64_t perf_total_ns(void) {
    struct descriptors counted = {tasks.events.items, MIN(tasks.events.count, tasks_in_total), 0};
    return options.target == MACHINE ? 0 : sum_of(&counted, 0); /* that would count idle time */
}

uint64_t perf_lost_samples(void) {
    return sum_of(&samples.events, 1);
}
