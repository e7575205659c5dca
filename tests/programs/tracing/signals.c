/* Handlers that run in the middle of an event. Most get there by a field on an unreadable page. */
#include <pthread.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "common.h"

#define PAGE 65536

static char *pages;
static void (*on_fault)(int page);

static void handle(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    int page = ((char *)info->si_addr - pages) / PAGE;
    on_fault(page);
    mprotect(pages + page * PAGE, PAGE, PROT_READ);
}

static void faulty(int page) {
    FORKTAIL_EVENT(app, faulty, FT_I32(i, page), FT_BYTES(bytes, pages + page * PAGE, 4));
}

static void ticks(int from, int to) {
    for (int i = from; i < to; i++)
        MARK(tick, i);
}

static void deeper(int page) {
    if (page < 3)
        faulty(page + 1);
    else
        mprotect(pages, 4 * PAGE, PROT_READ);
}

static void nested(void) {
    on_fault = deeper;
    faulty(0);
    ticks(0, 1);
}

static sigjmp_buf back;

static void jump(int page) {
    siglongjmp(back, 1 + page);
}

static void jumps(void) {
    on_fault = jump;
    for (volatile int i = 0; i < 10; i++) {
        if (!sigsetjmp(back, 1))
            faulty(0);
        ticks(i, i + 1);
    }
}

static void die(int page) {
    (void)page;
    raise(SIGKILL);
}

static void end_thread(int page) {
    syscall(SYS_exit, page);
}

static void *doomed(void *first) {
    ticks((intptr_t)first, (intptr_t)first + 10);
    faulty(0);
    return NULL;
}

static void killed(void) {
    pthread_t thread;
    on_fault = die;
    pid_t child = fork();
    if (!child)
        doomed((void *)0);
    CHECK(status_of(child) == SIGKILL);
    on_fault = end_thread;
    pthread_create(&thread, NULL, doomed, (void *)10);
    pthread_join(thread, NULL);
    if (!(child = fork()))
        ticks(20, 30), _exit(0);
    CHECK(status_of(child) == 0);
}

static pid_t forked = -1;
static int gate[2];

/* The child returns into the event only after its parent has written more. */
static void split(int page) {
    if (!(forked = _Fork()))
        CHECK(read(gate[0], &page, 1) == 1);
}

static void forking(void) {
    CHECK(!pipe(gate));
    on_fault = split;
    faulty(0);
    if (!forked)
        ticks(100, 101), _exit(0);
    ticks(0, 50);
    CHECK(write(gate[1], "", 1) == 1 && status_of(forked) == 0);
    ticks(50, 100);
}

static volatile int alarms;

static void on_alarm(int number) {
    FORKTAIL_EVENT(app, alarm, FT_I32(i, alarms), FT_STR(name, number == SIGALRM ? "alarm" : ""));
    alarms++;
}

static void storm(void) {
    int i = 0;
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (; i < 200000 || !alarms; i++)
        FORKTAIL_EVENT(app, tick, FT_I32(i, i));
    signal(SIGALRM, SIG_IGN);
    printf("%d %d\n", i, alarms);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    pages = mmap(NULL, 4 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGSEGV, &action, NULL);
    SCENE(nested) SCENE(jumps) SCENE(killed) SCENE(forking) SCENE(storm) return 2;
}
