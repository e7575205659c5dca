#include "rings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NEARLY_FULL 512u

struct ring {
    struct watch watch;
    const struct ring_reader *reader;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t head, tail;
    struct perf_event_header header; /* of the record at `tail` */
    struct record_origin origin;     /* whose time is NEVER if there is none */
};

static struct ring **rings;
static size_t ring_count, ring_capacity;
static uint64_t draining_since;

struct perf_event_attr event_attributes(uint32_t type, uint64_t config) {
    return (struct perf_event_attr){.type = type,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = config,
                                    .sample_type = RECORD_FIELDS,
                                    .exclude_kernel = 1,
                                    .exclude_hv = type == PERF_TYPE_SOFTWARE,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

int event_open(struct perf_event_attr *attributes, pid_t pid, int cpu, unsigned long flags) {
    return syscall(SYS_perf_event_open, attributes, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static void on_ready(struct watch *watch, uint32_t events) {
    (void)watch;
    (void)events;
    rings_drain();
}

/* A ring belongs to an idle event of its own, so that it outlasts every thread that writes to it.
 */
int ring_open(int cpu, size_t size, const struct ring_reader *reader) {
    struct perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.disabled = attributes.watermark = 1;
    attributes.wakeup_watermark = size / 4;
    int fd = event_open(&attributes, 0, cpu, 0);
    if (fd < 0)
        return -1;
    uint8_t *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) { /* locked memory is rationed */
        close(fd);
        errno = ENOBUFS;
        return -1;
    }
    struct ring *ring = allocate(sizeof *ring);
    *ring =
        (struct ring){{fd, on_ready}, reader, (void *)memory, memory + getpagesize(), .size = size};
    loop_watch(&ring->watch);
    RESERVE(rings, ring_capacity, ring_count + 1);
    rings[ring_count++] = ring;
    return fd;
}

size_t rings_count(void) {
    return ring_count;
}

void rings_keep(size_t count) {
    while (ring_count > count) {
        struct ring *ring = rings[--ring_count];
        munmap(ring->control, getpagesize() + ring->size);
        close(ring->watch.fd);
        free(ring);
    }
}

static void copy_out(const struct ring *ring, uint64_t position, void *bytes, size_t size) {
    size_t begin = position & (ring->size - 1), first = MIN(size, ring->size - begin);
    memcpy(bytes, ring->data + begin, first);
    memcpy((char *)bytes + first, ring->data, size - first);
}

/* A 32-bit kernel's head wraps at 4 GiB. */
static uint64_t read_head(const struct ring *ring) {
    unsigned long waiting = PEEK(ring->control->data_head) - ring->tail;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return ring->tail + waiting;
}

static void release_up_to(struct ring *ring, uint64_t position) {
    __atomic_thread_fence(__ATOMIC_RELEASE);
    POKE(ring->control->data_tail, ring->tail = position);
}

static void look_ahead(struct ring *ring) {
    struct perf_event_header *header = &ring->header;
    ring->origin.time = NEVER;
    if (ring->tail == ring->head)
        return;
    copy_out(ring, ring->tail, header, sizeof *header);
    if (header->size < sizeof *header + sizeof ring->origin || header->size % 8 ||
        header->size > ring->head - ring->tail) { /* two CPUs wrote to it at once */
        release_up_to(ring, ring->head);
        return;
    }
    size_t offset =
        header->type == PERF_RECORD_SAMPLE ? sizeof *header : header->size - sizeof ring->origin;
    copy_out(ring, ring->tail + offset, &ring->origin, sizeof ring->origin);
    /* A garbled time must not hold up all that follows it. */
    if (ring->origin.time > draining_since + SECOND_NS && ring->origin.time > now_ns())
        ring->origin.time = draining_since;
}

static void take_one(struct ring *ring) {
    static uint64_t straightened[(UINT16_MAX + 1) / 8];
    size_t begin = ring->tail & (ring->size - 1);
    const void *record = ring->data + begin;
    if (begin + ring->header.size > ring->size) {
        copy_out(ring, ring->tail, straightened, ring->header.size);
        record = straightened;
    }
    ring->reader->take(record, &ring->origin);
    release_up_to(ring, ring->tail + ring->header.size);
    look_ahead(ring);
}

/* A record is published before whatever it describes can have an effect. So if a record is older
 * than `now`, all that it depends on is in the rings when their heads are read, after `now`. */
bool rings_drain(void) {
    uint64_t now = draining_since = now_ns();
    for (size_t i = 0; i < ring_count; i++) {
        struct ring *ring = rings[i];
        ring->head = read_head(ring);
        if (ring->size - (ring->head - ring->tail) < NEARLY_FULL && ring->reader->nearly_full)
            ring->reader->nearly_full();
        look_ahead(ring);
    }
    for (bool has_any = false;; has_any = true) {
        struct ring *first = NULL;
        for (size_t i = 0; i < ring_count; i++)
            if (rings[i]->origin.time <= (first ? first->origin.time - 1 : now))
                first = rings[i];
        if (!first)
            return has_any;
        take_one(first);
    }
}
