/* leaks MODE [STATUS]: leaks of known sizes, for the reports and the gate. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile kept;
void *volatile sink;

static void lose_one(void) {
    sink = malloc(1001); /* the first leak */
    sink = NULL;
}

#ifdef EDITED
static void an_edit_moves_every_address(void) {
    free(malloc(5));
}
#endif

static void *xmalloc(size_t size) {
    return malloc(size);
}

static void *make_child(void) {
    return xmalloc(3003);
}

static void lose_with_child(void *child) {
    void *volatile *parent = xmalloc(2002); /* the parent */
    *parent = child;
}

static void lose_twice(void) {
    sink = malloc(41);
    sink = malloc(42);
    sink = NULL;
}

static void lose_in_many_places(void) {
#define LOSE(size) sink = malloc(size)
    LOSE(101);
    LOSE(102);
    LOSE(103);
    LOSE(104);
    LOSE(105);
    LOSE(106);
    LOSE(107);
    LOSE(108);
    LOSE(109);
    sink = NULL;
}

static void churn(void) {
    for (int i = 0; i < 1000; i++)
        free(malloc(10));
    void *large = malloc(1 << 20); /* the peak */
    kept = malloc(500);
    free(large);
}

static void start_workers(const char *program) {
    for (int i = 0; i < 50; i++)
        if (fork() == 0)
            _exit(execl(program, i % 2 ? "mailer" : "indexer", "one", NULL));
    while (wait(NULL) > 0)
        ;
}

int main(int argc, char **argv) {
#ifdef EDITED
    an_edit_moves_every_address();
#endif
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "one") || !strcmp(mode, "all") || !strcmp(mode, "killed"))
        lose_one();
    if (!strcmp(mode, "all")) {
        lose_with_child(make_child());
        lose_twice();
        lose_in_many_places();
        churn();
    }
    if (!strcmp(mode, "possible"))
        kept = (char *)malloc(777) + 100;
    if (!strcmp(mode, "clean"))
        churn();
    if (!strcmp(mode, "workers"))
        start_workers(argv[0]);
    if (!strcmp(mode, "killed") && fork() == 0) {
        kept = malloc(66);
        raise(SIGKILL);
    }
    if (!strcmp(mode, "hostile")) {
        prctl(PR_SET_NAME, "\x1b[2J\xff\n");
        lose_one();
    }
    while (wait(NULL) > 0)
        ;
    return argc > 2 ? atoi(argv[2]) : 0;
}
