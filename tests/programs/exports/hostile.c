/* Every piece of text that a program controls holds its first argument. The test renames the
 * function and copies the file, so that symbols and paths do too. */
#include <forktail.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

void *volatile last;

void to_be_renamed(const char *text) {
    last = malloc(4321); /* SOURCE TEXT */
    last = NULL;
    FORKTAIL_EVENT(app, said, FT_STR(text, text));
    for (clock_t end = clock() + CLOCKS_PER_SEC / 30; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
    usleep(30000);
}

int main(int argc, char **argv) {
    prctl(PR_SET_NAME, argv[1]);
    to_be_renamed(argv[1]);
    return argc > 2 ? (int)write(1, "\n", 1) + pause() : 0;
}
