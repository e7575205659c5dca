/* Threads that make large and blocking calls, none of which is short or fails in a plain run.
 *
 * calls COUNT run    until COUNT calls are made
 * calls COUNT await  the same, and until there is input; it says "ready" first
 * calls COUNT exec   the main thread keeps trying to exec a folder
 * calls COUNT exit   in one child after another, each of which exits in mid-call
 *
 * It prints a line for each kind of call that went wrong, and then "done". */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "processes/check.h"

#define SIZE 40000
#define PERIOD 251 /* of the bytes that are sent */
#define LEAST 60   /* that a read is told to wait for */
#define MESSAGES 24
#define NAP_NS 1000000

static unsigned char pattern[SIZE + PERIOD];
static int semaphore, pattern_file;

/* Each returns whether its call did all that it should have. */
struct end {
    const char *name;
    bool (*call)(struct end *end);
    int fd;
    size_t moved;
    unsigned char *buffer;
};

static unsigned char *next_bytes(struct end *end) {
    return pattern + end->moved % PERIOD;
}

static bool sent(struct end *end, long result) {
    end->moved += result > 0 ? result : 0;
    return result == SIZE;
}

static bool received(struct end *end, long result, long least) {
    bool is_right = result > 0 && !memcmp(end->buffer, next_bytes(end), result);
    end->moved += result > 0 ? result : 0;
    return is_right && result >= least;
}

#define PIECES(bytes)                                                      \
    (struct iovec[]) {                                                     \
        {bytes, 7}, {bytes + 7, 0}, {bytes + 7, 9993}, {bytes + 10000, 1}, \
            {bytes + 10001, SIZE - 10001}                                  \
    }
#define MESSAGE(bytes) &(struct msghdr){.msg_iov = PIECES(bytes), .msg_iovlen = 5}
#define CALL(name, check)                    \
    static bool by_##name(struct end *end) { \
        (void)end;                           \
        return check;                        \
    }

CALL(write, sent(end, write(end->fd, next_bytes(end), SIZE)))
CALL(writev, sent(end, writev(end->fd, PIECES(next_bytes(end)), 5)))
CALL(send, sent(end, send(end->fd, next_bytes(end), SIZE, 0)))
CALL(sendmsg, sent(end, sendmsg(end->fd, MESSAGE(next_bytes(end)), 0)))
CALL(sendfile, sent(end, sendfile(end->fd, pattern_file, &(off_t){end->moved % PERIOD}, SIZE)))
CALL(read, received(end, read(end->fd, end->buffer, SIZE), 1))
CALL(read_least, received(end, read(end->fd, end->buffer, SIZE), LEAST))
CALL(recv, received(end, recv(end->fd, end->buffer, SIZE, MSG_WAITALL), SIZE))
CALL(recvmsg, received(end, recvmsg(end->fd, MESSAGE(end->buffer), MSG_WAITALL), SIZE))
CALL(getrandom, syscall(SYS_getrandom, end->buffer, SIZE, 0) == SIZE)
CALL(read_all, read(end->fd, end->buffer, SIZE) == SIZE)
CALL(readv_all, readv(end->fd, PIECES(end->buffer), 5) == SIZE)

/* A few bytes at a time, so that the reader is mostly waiting for more. */
static bool by_trickle(struct end *end) {
    usleep(200);
    long result = write(end->fd, next_bytes(end), LEAST / 3);
    end->moved += result;
    return result == LEAST / 3;
}

/* The compiler counts on a call to leave every other register alone. */
static bool by_bare_write(struct end *end) {
#if defined __x86_64__
#define REGISTERS(X) X(result, "rax") X(fd, "rdi") X(from, "rsi") X(size, "rdx") X(spare, "r10")
#define MAKE_CALL "syscall"
#define LOST , "rcx", "r11"
#elif defined __i386__
#define REGISTERS(X) X(result, "eax") X(fd, "ebx") X(from, "ecx") X(size, "edx") X(spare, "esi")
#define MAKE_CALL "int $0x80"
#elif defined __aarch64__
#define REGISTERS(X) X(result, "x0") X(fd, "x17") X(from, "x1") X(size, "x2") X(spare, "x3")
#define MAKE_CALL "mov x8, x0; mov x0, x17; svc 0"
#define LOST , "x8"
#else
#define REGISTERS(X) X(result, "r0") X(fd, "r4") X(from, "r1") X(size, "r2") X(spare, "r3")
#define MAKE_CALL "mov ip, r7; mov r7, r0; mov r0, r4; svc 0; mov r7, ip"
#define LOST , "ip"
#endif
#ifndef LOST
#define LOST
#endif
#define DECLARE(name, place) register long name __asm__(place);
    long bytes = (long)next_bytes(end), own_fd = end->fd;
    REGISTERS(DECLARE)
    result = SYS_write, fd = own_fd, from = bytes, size = SIZE, spare = 12345;
    __asm__ volatile(MAKE_CALL
                     : "+r"(result), "+r"(fd), "+r"(from), "+r"(size), "+r"(spare)
                     :
                     : "memory" LOST);
    long written = result;
    bool are_kept = fd == own_fd && from == bytes && size == SIZE && spare == 12345;
    return sent(end, written) && are_kept;
}

static bool by_messages(struct end *end, bool sends) {
    struct mmsghdr messages[MESSAGES];
    struct iovec pieces[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        pieces[i] = (struct iovec){(sends ? next_bytes(end) : end->buffer) + i * 1000, 1000};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = pieces + i, .msg_iovlen = 1}};
    }
    long count = sends ? syscall(SYS_sendmmsg, end->fd, messages, MESSAGES, 0)
                       : recvmmsg(end->fd, messages, MESSAGES, 0, NULL);
    return sends             ? sent(end, count * 1000),
           count == MESSAGES : received(end, count * 1000, MESSAGES * 1000);
}

CALL(sendmmsg, by_messages(end, true))
CALL(recvmmsg, by_messages(end, false))

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ll + now.tv_nsec;
}

static bool by_waiting(struct end *end) {
    const struct timespec nap = {0, NAP_NS};
    sigset_t none;
    sigemptyset(&none);
    long long began = now_ns();
    unsigned kind = end->moved++ % 5;
    bool has_run_out =
        kind == 0   ? !nanosleep(&nap, NULL)
        : kind == 1 ? !poll(NULL, 0, 1)
        : kind == 2 ? !epoll_wait(end->fd, &(struct epoll_event){0}, 1, 1)
        : kind == 3 ? sigtimedwait(&none, NULL, &nap) && errno == EAGAIN
                    : semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &nap) && errno == EAGAIN;
    return has_run_out && now_ns() - began >= NAP_NS;
}

static void make_pipe(int *ends) {
    CHECK(!pipe(ends) && fcntl(ends[0], F_SETPIPE_SZ, 8192) > 0);
}

static void make_local(int *ends, int type) {
    CHECK(!socketpair(AF_UNIX, type, 0, ends));
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)));
}

static void make_stream(int *ends) {
    make_local(ends, SOCK_STREAM);
}

static void make_datagrams(int *ends) {
    make_local(ends, SOCK_DGRAM);
}

/* With a timeout, a call that has moved nothing fails with EINTR. */
static void make_timed(int *ends) {
    make_stream(ends);
    for (int i = 0; i < 2; i++)
        CHECK(!setsockopt(ends[i], SOL_SOCKET, i ? SO_SNDTIMEO : SO_RCVTIMEO,
                          &(struct timeval){100, 0}, sizeof(struct timeval)));
}

static void make_patient(int *ends) {
    make_stream(ends);
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){LEAST}, sizeof(int)));
}

static void make_tcp(int *ends) {
    struct sockaddr_in place = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, (void *)&place, sizeof place) && !listen(listener, 1));
    CHECK(!getsockname(listener, (void *)&place, &(socklen_t){sizeof place}));
    CHECK(!connect(ends[1] = socket(AF_INET, SOCK_STREAM, 0), (void *)&place, sizeof place));
    CHECK((ends[0] = accept(listener, NULL, NULL)) >= 0);
    CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){2 * SIZE}, sizeof(int)));
}

static void make_terminal(int *ends) {
    struct termios modes;
    CHECK((ends[1] = posix_openpt(O_RDWR | O_NOCTTY)) >= 0 && !unlockpt(ends[1]));
    CHECK(!tcgetattr(ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY), &modes));
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = LEAST;
    CHECK(!tcsetattr(ends[0], TCSANOW, &modes));
}

static void make_devices(int *ends) {
    CHECK((ends[0] = open("/dev/urandom", O_RDONLY)) >= 0);
    CHECK((ends[1] = open("/dev/zero", O_RDONLY)) >= 0);
}

static void make_epoll(int *ends) {
    CHECK((ends[0] = ends[1] = epoll_create1(0)) >= 0);
}

#define PAIR(thing, first, second)                         \
    {                                                      \
        make_##thing, {                                    \
            {.name = #first " on " #thing, by_##first}, {  \
                .name = #second " on " #thing, by_##second \
            }                                              \
        }                                                  \
    }

static struct pair {
    void (*make)(int *ends);
    struct end ends[2];
} pairs[] = {
    PAIR(pipe, read, bare_write),       PAIR(pipe, read, writev),
    PAIR(stream, recv, send),           PAIR(stream, recvmsg, sendmsg),
    PAIR(timed, recv, writev),          PAIR(datagrams, recvmmsg, sendmmsg),
    PAIR(patient, read_least, trickle), PAIR(terminal, read_least, trickle),
    PAIR(terminal, read, write),        PAIR(tcp, recv, write),
    PAIR(tcp, recvmsg, sendfile),       PAIR(devices, read_all, readv_all),
    PAIR(epoll, getrandom, waiting),    PAIR(epoll, waiting, waiting),
};
#define ENDS (2 * sizeof pairs / sizeof *pairs)

static struct {
    long calls, wrong[ENDS];
} *counts;

static void *keep_calling(void *context) {
    size_t index = (size_t)context;
    struct end *end = &pairs[index / 2].ends[index % 2];
    CHECK(end->buffer = malloc(SIZE));
    bool is_large = end->call != by_read && end->call != by_trickle;
    for (;;) {
        __sync_fetch_and_add(&counts->wrong[index], !end->call(end));
        __sync_fetch_and_add(&counts->calls, is_large);
    }
}

static bool is_done(long count, const char *mode) {
    return __sync_fetch_and_add(&counts->calls, 0) >= count &&
           (strcmp(mode, "await") || poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) > 0);
}

static void be_child(long count, const char *mode) {
    pthread_t thread;
    for (size_t i = 0; i < ENDS; i += 2) {
        int fds[2];
        pairs[i / 2].make(fds);
        for (size_t end = 0; end < 2; end++) {
            pairs[i / 2].ends[end].fd = fds[end];
            CHECK(!pthread_create(&thread, NULL, keep_calling, (void *)(i + end)));
        }
    }
    CHECK(strcmp(mode, "await") || write(1, "ready\n", 6) == 6);
    do {
        usleep(20000);
        if (!strcmp(mode, "exec"))
            execl("/", "folder", (char *)NULL);
    } while (strcmp(mode, "exit") && !is_done(count, mode));
    exit(0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = i % PERIOD;
    pattern_file = fileno(tmpfile());
    CHECK(write(pattern_file, pattern, sizeof pattern) == sizeof pattern);
    counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK((semaphore = semget(IPC_PRIVATE, 1, 0600)) >= 0);
    int status = 0;
    while (!status && !is_done(atol(argv[1]), argv[2])) {
        if (!fork())
            be_child(atol(argv[1]), argv[2]);
        CHECK(wait(&status) > 0);
    }
    semctl(semaphore, 0, IPC_RMID);
    for (size_t i = 0; i < ENDS; i++)
        if (counts->wrong[i])
            printf("%s: %ld wrong\n", pairs[i / 2].ends[i % 2].name, counts->wrong[i]);
    printf(status ? "status %#x\n" : "done\n", status);
    return 0;
}
