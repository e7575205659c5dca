/* Obeys a line at a time, and echoes each when it is done: `early N` and `late N` keep N bytes,
 * `lose N` loses them, `spin N` runs for N ms, `tick` fires an event, and `name TEXT` renames it.
 */
#include <forktail.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static void *kept[64], *volatile sink;
static int count;

static void keep_early(size_t size) {
    kept[count++ % 64] = malloc(size);
}

static void keep_late(size_t size) {
    kept[count++ % 64] = malloc(size);
}

static void lose(size_t size) {
    sink = malloc(size);
    sink = NULL;
}

/* A dead frame would still hold the lost pointer. */
static void wipe_stack(void) {
    for (volatile char frame[16384], *at = frame; at < frame + sizeof frame;)
        *at++ = 0;
}

static void spin(int milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

int main(void) {
    char line[128];
    while (fgets(line, sizeof line, stdin)) {
        char *argument = line + strcspn(line, " ");
        if (!strncmp(line, "early", 5))
            keep_early(atoi(argument));
        else if (!strncmp(line, "late", 4))
            keep_late(atoi(argument));
        else if (!strncmp(line, "lose", 4))
            lose(atoi(argument));
        else if (!strncmp(line, "spin", 4))
            spin(atoi(argument));
        else if (!strncmp(line, "tick", 4))
            FORKTAIL_EVENT(app, tick, FT_I32(count, count));
        else if (!strncmp(line, "name", 4))
            prctl(PR_SET_NAME, argument + 1); /* 15 bytes of it */
        wipe_stack();
        if (write(1, line, strlen(line)) < 0)
            return 1;
    }
    return 0;
}
