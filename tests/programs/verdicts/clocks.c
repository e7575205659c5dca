/* clocks [wait | enter NAMESPACE]: a parent, a fork child and an exec each work for a moment,
 * inside a span. The last loses 7,002 bytes, and prints the year. */
#include <fcntl.h>
#include <sched.h>
#include <time.h>

#include "tracing/common.h"

static void *volatile sink;

static void work(void) {
    FORKTAIL_SPAN(app, work);
    for (volatile int i = 0; i < 10000000; i++)
        ;
}

static void leak(void) {
    sink = malloc(7002);
    sink = NULL;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "wait")) {
        printf("%d\n", getpid());
        fflush(stdout);
        getchar();
    } else if (!strcmp(mode, "enter")) {
        FORKTAIL_EVENT(app, outside);
        CHECK(!setns(open(argv[2], O_RDONLY), 0));
    }
    work();
    if (!strcmp(mode, "last")) {
        leak();
        printf("%d\n", 1900 + gmtime(&(time_t){time(NULL)})->tm_year);
        return 0;
    }
    pid_t child = fork();
    if (child)
        return status_of(child);
    work();
    return execl(*argv, *argv, "last", NULL);
}
