/* Unusual ways to hold a block. Each mode also loses 1001 bytes, and with "wait" it then stays
 * until its input ends. */
#include <fcntl.h>
#include <forktail.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include <utility>

#include "heap/common.h"

#define SHARED_BYTES (100 << 20)
#define MOVING 64

static volatile uint64_t words[8];

APART uint64_t tag(void *block, uint64_t bits) {
    return (uintptr_t)block | bits;
}

APART void put_at(void *place, void *block, size_t size = sizeof(void *)) {
    memcpy(place, &block, size);
}

APART void tagged() {
    words[0] = tag(holding(2001, malloc(2002)), 0xfffcull << 48);
    words[1] = tag(malloc(2003), 0x1234ull << 48 | 3);
    words[2] = tag(malloc(2004), 0x1fff7ull << 47);
}

/* As in a lock-free queue, whose links carry a count. */
APART void tagged_chain() {
    uint64_t link = 0;
    for (uint64_t i = 0; i < 50000; i++) {
        auto node = (uint64_t *)calloc(1, 2001);
        *node = link;
        link = tag(node, (i % 0xffff + 1) << 48);
    }
    words[0] = (uintptr_t)holding(2002, (void *)(uintptr_t)link);
}

APART void unaligned() {
    auto bytes = (char *)calloc(1, 3001);
    words[0] = (uintptr_t)bytes;
    for (size_t i = 1; i < 16; i++)
        put_at(bytes + 32 * i + i, aligned_alloc(16, i % sizeof(void *) ? 2016 : 2032));
    put_at(bytes + 3001 - sizeof(void *), malloc(2002));
    put_at(map(2 * getpagesize()) + getpagesize() - 3, malloc(2003));
    put_at(map(2 * getpagesize()) + getpagesize() - 1, aligned_alloc(256, 2048));
}

APART void six_bytes() {
    memset((void *)words, 0xa5, sizeof words);
    put_at((char *)words + 11, malloc(2001), 6);
}

/* The lost block's address is there to be read, but half of it is the start of a true pointer. */
APART void straddling() {
    uintptr_t lost = (uintptr_t)malloc(1002), large = (uintptr_t)malloc(1 << 25);
    uintptr_t both[] = {lost << 40, ((large >> 24) + 1) << 24 | lost >> 24, large};
    memcpy((void *)words, both, sizeof both);
}

template <int ALIGNMENT> struct alignas(ALIGNMENT) Item {
    ~Item() {
        use(this);
    }
};

APART void empty_arrays() {
    volatile size_t none = 0;
    words[0] = (uintptr_t)new Item<1>[none];
    words[1] = (uintptr_t)calloc(1, sizeof(size_t)); /* a neighbour, as in the next line */
    words[2] = (uintptr_t)new Item<16>[none];
    use(calloc(1, sizeof(size_t)));
    words[3] = (uintptr_t)calloc(1, sizeof(size_t));
}

APART void in_kernel() {
    int poll = epoll_create1(0);
    epoll_event event = {EPOLLIN, {holding(2001, malloc(2002))}};
    CHECK(epoll_ctl(poll, EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
    int closed = eventfd(0, 0);
    event.data.ptr = malloc(1002);
    CHECK(epoll_ctl(poll, EPOLL_CTL_ADD, closed, &event) == 0 && close(closed) == 0);

    sigevent notice = {};
    timer_t timer;
    notice.sigev_signo = SIGUSR1;
    notice.sigev_value.sival_ptr = malloc(2003);
    CHECK(timer_create(CLOCK_MONOTONIC, &notice, &timer) == 0);
}

/* The scan needs two descriptors. */
APART void in_kernel_and_nearly_full() {
    in_kernel();
    rlimit few = {64, 64};
    CHECK(setrlimit(RLIMIT_NOFILE, &few) == 0);
    while (dup(0) >= 0)
        ;
    close(62), close(63);
}

APART void in_a_ring() {
    io_uring_params ring = {};
    int fd = syscall(SYS_io_uring_setup, 4, &ring);
    if (fd < 0)
        _exit(77);
    auto part = [fd](off_t which) {
        return (char *)mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, which);
    };
    auto entry = (io_uring_sqe *)part(IORING_OFF_SQES);
    entry->opcode = IORING_OP_POLL_ADD;
    entry->fd = eventfd(0, 0);
    entry->poll_events = POLLIN;
    entry->user_data = (uintptr_t)malloc(2001);
    *(uint32_t *)(part(IORING_OFF_SQ_RING) + ring.sq_off.tail) = 1;
    CHECK(syscall(SYS_io_uring_enter, fd, 1, 0, 0, NULL, 0) == 1);
}

APART void protected_memory() {
    alignas(65536) static void *settings[65536 / sizeof(void *)] = {&settings};
    settings[1] = malloc(2001);
    CHECK(mprotect(settings, sizeof settings, PROT_READ) == 0);
    auto secrets = (void **)map(1 << 20);
    secrets[70000] = malloc(2002);
    CHECK(mprotect(secrets, 1 << 20, PROT_NONE) == 0);
}

/* Each pointer keeps going between the two ends of the memory, which no reader sees at one moment.
 */
APART void *keep_moving(void *memory) {
    void **first = (void **)memory, **last = first + SHARED_BYTES / sizeof *first - MOVING;
    for (size_t i = 0;; i = (i + 1) % MOVING) {
        void *held = __atomic_exchange_n(first + i, NULL, __ATOMIC_RELAXED);
        first[i] = __atomic_exchange_n(last + i, held, __ATOMIC_RELAXED);
        usleep(10);
    }
}

/* As in ZGC's heap. */
APART void in_shared_memory() {
    auto places = (void **)mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memset(places, 0, SHARED_BYTES);
    for (int i = 0; i < MOVING; i++)
        places[i] = malloc(2001);
    start(keep_moving, places);
}

APART void ignored() {
    FORKTAIL_IGNORE(holding(3001, malloc(2001)));
    FORKTAIL_IGNORE((char *)malloc(24) + 5);
    FORKTAIL_IGNORE((char *)malloc(3 << 20) + (2 << 20));
    FORKTAIL_IGNORE(new std::pair<int, int>(1, 2));
    FORKTAIL_IGNORE((void *)NULL);
    FORKTAIL_IGNORE((void *)words);
    void *freed = malloc(1002);
    FORKTAIL_IGNORE(freed);
    free(freed);
    lose(1002);
    execl("/nonexistent", "a scan, after which the program goes on", NULL);
}

#define HOLD(name)               \
    if (!strcmp(argv[1], #name)) \
    name()

int main(int argc, char **argv) {
    HOLD(tagged);
    HOLD(tagged_chain);
    HOLD(unaligned);
    HOLD(six_bytes);
    HOLD(straddling);
    HOLD(empty_arrays);
    HOLD(in_kernel);
    HOLD(in_kernel_and_nearly_full);
    HOLD(in_a_ring);
    HOLD(protected_memory);
    HOLD(in_shared_memory);
    HOLD(ignored);
    lose(1001);
    scrub();
    if (argc > 2) {
        char byte;
        CHECK(write(1, "ready\n", 6) == 6 && read(0, &byte, 1) == 0);
    }
    return 0;
}
