/* Obeys a line at a time, and answers each with "ok".
 *
 *   tick N    fires N numbered events
 *   late      fires the only event of its kind
 *   leak      loses 1,234 bytes
 *   spin N    works for N milliseconds, partly in the kernel
 *   brood N   N children allocate and end
 *   vanish    deletes its own file */
#include <time.h>

#include "tracing/common.h"

void *volatile sink;

static void lose_block(void) {
    sink = malloc(1234);
    sink = NULL;
}

static void fire_late(void) {
    FORKTAIL_EVENT(app, late, FT_STR(text, "late"));
}

static void spin(int milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int i = 0; i < 500; i++)
            ;
}

static void brood(int count) {
    for (pid_t child; count--; status_of(child))
        if (!(child = fork()))
            free(malloc(77)), _exit(0);
}

int main(int argc, char **argv) {
    char line[64], verb[16];
    int ticks = 0;
    CHECK(argc == 1);
    setvbuf(stdin, NULL, _IONBF, 0);
    for (int n = 0; fgets(line, sizeof line, stdin) && sscanf(line, "%15s %d", verb, &n) > 0;) {
        if (!strcmp(verb, "tick"))
            for (; n--; ticks++)
                FORKTAIL_EVENT(app, tick, FT_I32(i, ticks));
        else if (!strcmp(verb, "late"))
            fire_late();
        else if (!strcmp(verb, "leak"))
            lose_block();
        else if (!strcmp(verb, "spin"))
            spin(n);
        else if (!strcmp(verb, "brood"))
            brood(n);
        else
            CHECK(!strcmp(verb, "vanish") && !unlink(argv[0]));
        dprintf(1, "ok\n");
    }
}
