/* One awkward moment for a stop, chosen by the argument. Each prints its pid when it is there, goes
 * on at a line of input, and prints what came of it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>

#include "processes/check.h"

#define SIZE 1000001

static char bytes[SIZE];
static int ends[2];
static pthread_t worker;
static volatile long result, spins;
static volatile int is_over;
void *volatile sink;

static void say(long number) {
    char text[32];
    CHECK(write(1, text, sprintf(text, "%ld\n", number)) > 0);
}

static void await_line(void) {
    char byte;
    CHECK(read(0, &byte, 1) == 1);
}

static void on_signal(int number) {
    (void)number;
}

static void note_cleanup(void *unused) {
    (void)unused;
    result = -1;
}

/* With -fexceptions, only unwinding runs the cleanup. */
static void *write_all(void *unused) {
    pthread_cleanup_push(note_cleanup, NULL);
    result = write(ends[1], bytes, SIZE);
    pthread_cleanup_pop(0);
    return unused;
}

/* Returns how many bytes are on their way. */
static int block_a_writer(void) {
    int waiting = 0;
    CHECK(!pthread_create(&worker, NULL, write_all, NULL));
    while (!waiting)
        CHECK(!usleep(20000) && !ioctl(ends[0], FIONREAD, &waiting));
    say(getpid());
    await_line();
    CHECK(!ioctl(ends[0], FIONREAD, &waiting));
    return waiting;
}

static void *drain(void *unused) {
    static char taken[SIZE];
    while (read(ends[0], taken, SIZE) > 0)
        ;
    return unused;
}

static void end_a_write(const char *how) {
    pthread_t reader;
    CHECK(strcmp(how, "closed") ? !pipe(ends) : !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    int waiting = block_a_writer();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    if (!strcmp(how, "drained"))
        CHECK(!pthread_create(&reader, NULL, drain, NULL)), waiting = SIZE;
    else if (!strcmp(how, "signalled"))
        pthread_kill(worker, SIGUSR1);
    else if (!strcmp(how, "cancelled"))
        pthread_cancel(worker), waiting = -1;
    else
        shutdown(ends[0], SHUT_RD);
    pthread_join(worker, NULL);
    say(result - waiting);
}

static void *receive_with_room_for_descriptors(void *unused) {
    char control[64];
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, 100},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    result = recvmsg(ends[0], &message, MSG_WAITALL);
    return unused;
}

static void receive_part(void) {
    int waiting = 1;
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && write(ends[1], bytes, 10) == 10);
    CHECK(!pthread_create(&worker, NULL, receive_with_room_for_descriptors, NULL));
    while (waiting)
        CHECK(!usleep(20000) && !ioctl(ends[0], FIONREAD, &waiting));
    say(getpid());
    await_line();
    say(result);
}

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Prints how long each took. */
static void *wait_it_out(void *by_epoll) {
    sigset_t none;
    sigemptyset(&none);
    long began = now_ms();
    if (by_epoll)
        CHECK(!epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 3000));
    else
        CHECK(sigtimedwait(&none, NULL, &(struct timespec){3, 0}) < 0 && errno == EAGAIN);
    say(now_ms() - began);
    return NULL;
}

static void time_out(void) {
    CHECK(!pthread_create(&worker, NULL, wait_it_out, NULL));
    say(getpid());
    wait_it_out(&worker);
    pthread_join(worker, NULL);
    await_line();
}

static void *count_interruptions(void *unused) {
    int poll = epoll_create1(0);
    CHECK(!epoll_ctl(poll, EPOLL_CTL_ADD, 0, &(struct epoll_event){.events = EPOLLIN}));
    while (epoll_wait(poll, &(struct epoll_event){0}, 1, -1) < 0)
        result++;
    is_over = 1;
    return unused;
}

static void spin_beside_a_wait(void) {
    CHECK(!pthread_create(&worker, NULL, count_interruptions, NULL));
    say(getpid());
    while (!is_over)
        spins++;
    say(result);
}

static void on_alarm(int number, siginfo_t *info, void *context) {
    (void)number, (void)info, (void)context;
}

/* Each of these calls is short of its own accord, or whole, and a stop finds many at their end. */
static void make_complete_calls(void) {
    int datagrams[2], master = posix_openpt(O_RDWR | O_NOCTTY), slave;
    struct termios modes;
    CHECK(!pipe(ends) && !socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams) && !unlockpt(master));
    CHECK(!tcgetattr(slave = open(ptsname(master), O_RDWR | O_NOCTTY), &modes));
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 5;
    CHECK(!tcsetattr(slave, TCSANOW, &modes));
    struct sigaction action = {.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO | SA_RESTART};
    CHECK(!sigaction(SIGALRM, &action, NULL));
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    struct iovec piece = {bytes, 64};
    struct mmsghdr message = {.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}},
                   two[] = {message, message};
    for (int i = 0; i < 60000; i++) {
        CHECK(write(ends[1], bytes, 64) == 64 && read(ends[0], bytes, SIZE) == 64);
        CHECK(write(datagrams[1], bytes, 8) == 8);
        CHECK(recvmmsg(datagrams[0], two, 2, 0, &(struct timespec){0, 1}) == 1);
        CHECK(i % 4 || (write(slave, "x", 1) == 1 && read(master, bytes, 64) == 1));
    }
}

__attribute__((noinline)) static void *leak_on_request(void *unused) {
    say(getpid());
    await_line();
    sink = malloc(901);
    sink = malloc(1);
    say(0);
    await_line();
    return unused;
}

static void fork_and_stay(int number) {
    if (number && !fork()) {
        leak_on_request(NULL);
        _exit(0);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && (sink = malloc(1)));
    if (!strcmp(argv[1], "descriptors")) {
        receive_part();
    } else if (!strcmp(argv[1], "timeouts")) {
        time_out();
    } else if (!strcmp(argv[1], "complete")) {
        make_complete_calls();
    } else if (!strcmp(argv[1], "beside")) {
        spin_beside_a_wait();
    } else if (!strcmp(argv[1], "handler")) {
        signal(SIGUSR1, fork_and_stay);
        raise(SIGUSR1);
        wait(NULL);
    } else if (!strcmp(argv[1], "leaves")) {
        CHECK(!pthread_create(&worker, NULL, leak_on_request, NULL));
        pthread_exit(NULL);
    } else {
        end_a_write(argv[1]);
    }
    return 0;
}
