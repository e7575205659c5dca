/* The subject of the recordings in tests/format/samples. */
#include <forktail.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void *kept;

static void lose(void) {
    kept = malloc(200);
    kept = NULL;
}

static void spin(void) {
    for (volatile int i = 0; i < 40000000; i++)
        continue;
}

int main(void) {
    FORKTAIL_SPAN(app, all);
    kept = malloc(100);
    if (fork() == 0) {
        prctl(PR_SET_NAME, "child");
        lose();
        spin();
        _exit(0);
    }
    wait(NULL);
    FORKTAIL_EVENT(app, say, FT_STR(text, "hello"));
    return 3;
}
