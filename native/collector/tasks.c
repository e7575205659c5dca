#include "tasks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "trace.h"

#define RING_BYTES (256u << 10)
#define NEARLY_FULL 512u
#define RECENT_EXECS 4096

struct ring {
    struct watch watch;
    struct perf_event_mmap_page *control;
    size_t size; /* of the data, which follows the control page */
};

/* The layouts of perf_event_open(2). With our attributes, each record ends with its time. */
struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct mmap_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t address, length, offset;
    char path[];
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, count;
};

static struct ring *rings;
static size_t ring_count, page_size;

/* Records from all rings, copied out so that they can be put in order. */
static uint64_t *batch;
static size_t batch_capacity, *order, order_capacity;

static void on_ready(struct watch *watch, uint32_t events) {
    tasks_drain();
    if (events & EPOLLHUP) { /* the last process has gone; the mapping keeps the file open */
        struct ring *ring = (struct ring *)watch;
        munmap(ring->control, page_size + ring->size);
        close(watch->fd);
        ring->control = NULL;
    }
}

static int open_ring(struct ring *ring, pid_t pid, int cpu, size_t size) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .comm = 1,
        .task = 1,
        .watermark = 1,
        .sample_id_all = 1,
        .comm_exec = 1,
        .use_clockid = 1,
        .wakeup_watermark = size / 4,
        .clockid = CLOCK_MONOTONIC,
    };
    int fd = syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno;
    void *control = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED) { /* locked memory is rationed */
        int error = errno;
        close(fd);
        return size > page_size ? open_ring(ring, pid, cpu, size / 2) : error;
    }
    *ring = (struct ring){{fd, on_ready}, control, size};
    loop_watch(&ring->watch);
    return 0;
}

int tasks_open(pid_t pid) {
    page_size = sysconf(_SC_PAGESIZE);
    long cpus = sysconf(_SC_NPROCESSORS_CONF);
    rings = allocate(cpus * sizeof *rings);
    for (int cpu = 0; cpu < cpus; cpu++) {
        int error = open_ring(&rings[ring_count], pid, cpu, RING_BYTES);
        if (!error) {
            ring_count++;
        } else if (error != ENODEV) { /* which only means that the CPU is offline */
            tasks_close();
            return error;
        }
    }
    return ring_count ? 0 : ENODEV;
}

void tasks_close(void) {
    for (; ring_count; ring_count--) {
        struct ring *ring = &rings[ring_count - 1];
        if (ring->control) {
            munmap(ring->control, page_size + ring->size);
            close(ring->watch.fd);
        }
    }
}

bool tasks_alive(void) {
    for (size_t i = 0; i < ring_count; i++)
        if (rings[i].control)
            return true;
    return false;
}

static uint64_t time_of(const struct perf_event_header *header) {
    return ((const uint64_t *)header)[header->size / 8 - 1];
}

static int by_time(const void *left, const void *right) {
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    uint64_t first = time_of((void *)(batch + a)), second = time_of((void *)(batch + b));
    return first != second ? (first > second) - (first < second) : (a > b) - (a < b);
}

static void send_lost(uint64_t count) {
    event_begin(EVENT_tasks_lost);
    PUT(uint64_t, count);
    event_send(STREAM_PROCESSES);
}

/* Threads are not processes, so only a main thread's records count. */
static void translate(const struct perf_event_header *header) {
    static uint32_t awaits_binary[RECENT_EXECS]; /* an exec's first mapping is its executable */
    const struct task_record *task = (const void *)header;
    const struct name_record *name = (const void *)header;
    uint32_t *recent = &awaits_binary[task->pid % RECENT_EXECS];
    uint64_t at = time_of(header);
    if (header->type == PERF_RECORD_FORK && task->pid == task->tid) {
        event_begin_task(EVENT_task_fork, at, 0, task->pid);
        PUT(int32_t, task->parent_pid);
        event_send(STREAM_PROCESSES);
    } else if (header->type == PERF_RECORD_EXIT && task->pid == task->tid) {
        event_begin_task(EVENT_task_exit, at, 0, task->pid);
        event_send(STREAM_PROCESSES);
    } else if (header->type == PERF_RECORD_COMM && name->pid == name->tid) {
        bool by_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
        *recent = by_exec ? name->pid : *recent;
        send_text(by_exec ? EVENT_task_exec : EVENT_task_name, at, 0, name->pid, name->name);
    } else if (header->type == PERF_RECORD_MMAP && *recent == task->pid) {
        const char *path = ((const struct mmap_record *)header)->path;
        if (*path == '/' && path[1] != '/') { /* not an executable stack */
            *recent = 0;
            send_text(EVENT_task_binary, at, 0, task->pid, path);
        }
    } else if (header->type == PERF_RECORD_LOST) {
        send_lost(((const struct lost_record *)header)->count);
    }
}

void tasks_drain(void) {
    size_t words = 0, count = 0;
    for (struct ring *ring = rings; ring < rings + ring_count; ring++) {
        if (!ring->control)
            continue;
        const char *data = (const char *)ring->control + page_size;
        uint64_t head = LOAD(ring->control->data_head), tail = ring->control->data_tail;
        size_t size = head - tail, begin = tail % ring->size, first = MIN(size, ring->size - begin);
        if (!size)
            continue;
        /* The kernel owns up to a loss only with its next record, and there may be none. */
        if (ring->size - size < NEARLY_FULL)
            send_lost(1);
        RESERVE(batch, batch_capacity, words + size / 8);
        memcpy(batch + words, data + begin, first);
        memcpy((char *)(batch + words) + first, data, size - first);
        STORE(ring->control->data_tail, head);
        words += size / 8;
    }
    for (size_t at = 0; at < words; at += ((struct perf_event_header *)(batch + at))->size / 8) {
        RESERVE(order, order_capacity, count + 1);
        order[count++] = at;
    }
    if (count)
        qsort(order, count, sizeof *order, by_time);
    for (size_t i = 0; i < count; i++)
        translate((const void *)(batch + order[i]));
}
