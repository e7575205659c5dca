/* Obeys a line at a time, and answers each with how many ticks have been evaluated.
 *
 *   tick N, tock N   fire N events; ticks are numbered, whether they are on or not
 *   fork             a child obeys the rest, up to `exit`
 *   spawn            a new program fires 3 ticks and 3 tocks at once
 *   allocate N, signal N, exit
 *   scribble SEED    a child writes over its shared segment, among ticks */
#include "common.h"

static int ticks, evaluated;

static void tick(int count) {
    for (; count--; ticks++)
        FORKTAIL_EVENT(app, tick, FT_I32(i, (evaluated++, ticks)));
}

static void tock(int count) {
    while (count--)
        FORKTAIL_EVENT(app, tock, FT_STR(text, "tock"));
}

/* Past the notices and the segment's head: there lie the descriptions, switches and chunks. */
static void scribble(unsigned seed) {
    char line[512];
    unsigned char *begin = NULL, *end = NULL;
    tick(1), tock(1);
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:forktail") && sscanf(line, "%p-%p", &begin, &end) &&
            end - begin == 256 << 10)
            break; /* the lowest is the newest, and so this child's own */
    CHECK(end - begin == 256 << 10);
    begin += 129 << 10;
    for (int round = 0; round < 40; round++, usleep(500)) {
        tick(20), tock(20);
        for (int i = 0; i < 200; i++) {
            unsigned char *at = begin + rand_r(&seed) % (end - begin);
            *at = *at ? rand_r(&seed) : 0;
        }
    }
}

int main(int argc, char **argv) {
    char line[64], verb[16];
    pid_t child;
    if (argc > 1)
        return tick(3), tock(3), 0;
    setvbuf(stdin, NULL, _IONBF, 0);
    for (int n = 0; fgets(line, sizeof line, stdin) && sscanf(line, "%15s %d", verb, &n) > 0;) {
        if (!strcmp(verb, "tick"))
            tick(n);
        else if (!strcmp(verb, "tock"))
            tock(n);
        else if (!strcmp(verb, "allocate"))
            free(malloc(n));
        else if (!strcmp(verb, "signal"))
            raise(n);
        else if (!strcmp(verb, "exit"))
            break;
        else if ((child = fork()))
            status_of(child);
        else if (!strcmp(verb, "scribble"))
            scribble(n), _exit(0);
        else if (!strcmp(verb, "spawn"))
            execl(argv[0], argv[0], "spawned", NULL);
        dprintf(1, "%d\n", evaluated);
    }
}
