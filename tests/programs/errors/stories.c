/* Each argument is a mistake, which a child of its own makes. NAME:N makes it in N children.
 * The parent always exits with 0. Tests find lines by their comments. */
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SECRET
#define SECRET "none"
#endif

static int *volatile nowhere;
static void (*volatile release)(void *) = free;
static void *volatile inherited, *volatile kept;
static volatile int number, zero;
static pthread_barrier_t started;
static sigjmp_buf way_out;

static void null(void) {
    nowhere[6] = 1; /* null */
}

static void twins(void) {
    if (number % 2)
        nowhere[1] = 1; /* odd */
    else
        nowhere[2] = 1; /* even */
}

static void length(void) {
    number = strlen((char *)nowhere); /* length */
}

static void divide(void) {
    number = 100 / zero;
    raise(SIGFPE); /* where a division does not trap */
}

static void check(void) {
    assert(number < 0 && "password=" SECRET); /* check */
}

static int pong(int depth);

static int ping(int depth) {
    char text[32];
    snprintf(text, sizeof text, "%d", depth);
    return zero ? 0 : pong(depth + 1) + *text; /* ping */
}

static int pong(int depth) {
    return zero ? 0 : ping(depth + 1) + 1; /* pong */
}

/* Each child's stack ends at another depth, and in another call. */
static void recurse(void) {
    volatile char *padding = alloca(1 + 56 * number);
    setrlimit(RLIMIT_STACK, &(struct rlimit){(256 + 64 * number) << 10, 8 << 20});
    *padding = ping(0);
}

static void twice(void) {
    void *block = malloc(40); /* allocated */
    release(block);           /* freed */
    release(block);           /* freed again */
}

static void heir(void) {
    release(inherited);
    release(inherited); /* heir */
}

static void grandchild(void) {
    kept = malloc(8);
    if (fork())
        wait(NULL);
    else
        heir();
}

static void *idle(void *name) {
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&started);
    pause(); /* idle */
    return NULL;
}

static void *fall(void *name) {
    prctl(PR_SET_NAME, name);
    usleep(200000);
    null();
    return NULL;
}

static void crowd(void) {
    pthread_t thread;
    pthread_barrier_init(&started, NULL, 4);
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, idle, "<b>\033[2Jidle");
    pthread_barrier_wait(&started);
    pthread_create(&thread, NULL, fall, SECRET);
    pthread_join(thread, NULL); /* join */
}

static void jump_out(int signal) {
    siglongjmp(way_out, signal);
}

static void survive(void) {
    signal(SIGABRT, jump_out);
    if (!sigsetjmp(way_out, 1))
        abort();
}

static void sent(void) {
    if (!fork()) {
        kill(getppid(), SIGSEGV);
        _exit(0);
    }
    for (;;)
        pause();
}

/* The kernel gives a fault that is blocked to no handler. */
static void blocked(void) {
    unsigned long long all = -1;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    null();
}

static void leak(void) {
    for (int i = 0; i < 4; i++)
        kept = malloc(1001);
    kept = NULL;
}

static void overread(void) {
    char *text = malloc(48); /* short text */
    memset(text, 'x', 48);
    number = strlen(text); /* overread */
    free(text);
}

static void scribble(void) {
    volatile char *text = kept = malloc(41); /* scribbled on */
    void *volatile newer = malloc(1);        /* it takes the watchpoints over */
    free(newer);
    text[41 + zero] = 1;
}

static void after_free(void) {
    volatile int *block = malloc(64);
    release((void *)block);
    number = block[2]; /* after free */
}

static void (*find(const char *name))(void) {
#define STORY(story)           \
    if (!strcmp(name, #story)) \
    return story
    STORY(null);
    STORY(twins);
    STORY(length);
    STORY(divide);
    STORY(check);
    STORY(recurse);
    STORY(twice);
    STORY(grandchild);
    STORY(crowd);
    STORY(survive);
    STORY(sent);
    STORY(blocked);
    STORY(leak);
    STORY(overread);
    STORY(scribble);
    STORY(after_free);
    exit(2);
}

int main(int count, char **arguments) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    inherited = malloc(72); /* inherited */
    for (int i = 1; i < count && *arguments[i] != '-'; i++) {
        char name[32];
        int children = 1;
        sscanf(arguments[i], "%31[^:]:%d", name, &children);
        void (*story)(void) = find(name);
        for (number = 0; number < children; number++) {
            if (!fork()) {
                story();
                exit(0);
            }
            wait(NULL);
        }
    }
    return 0;
}
