/* Built in ways that the agent cannot enter. Allocates, runs its arguments, and exits with 7. */
#include <stdlib.h>
#include <sys/wait.h>

#include "check.h"

#ifdef OWN_ASAN_OPTIONS
const char *__asan_default_options(void) {
    return "detect_leaks=0";
}
#endif

int main(int argc, char **argv) {
    free(malloc(77));
    if (argc > 1 && fork() == 0)
        CHECK(!execv(argv[1], argv + 1));
    wait(NULL);
    puts("foreign");
    return 7;
}
