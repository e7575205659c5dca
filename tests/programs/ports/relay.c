/* relay SIZE [COMMAND...]: leaks, then runs the command with an empty environment. The command `-`
 * is a wait of a second or two. */
#include <spawn.h>

#include "heap/common.h"

#ifdef OWN_MALLOC
__attribute__((noinline)) void *malloc(size_t size) {
    static _Alignas(16) char room[1 << 16];
    static size_t used;
    used += (size + 15) / 16 * 16;
    return use(room + used - (size + 15) / 16 * 16);
}

__attribute__((noinline)) void free(void *block) {
    use(use(block));
}
#endif

int main(int argc, char **argv) {
    int status = 0;
    pid_t child;
    lose(atoi(argv[1]));
    scrub();
    if (argc > 2 && !strcmp(argv[2], "-"))
        sleep(2);
    else if (argc > 2)
        CHECK(!posix_spawn(&child, argv[2], NULL, NULL, argv + 2, (char *[]){NULL}) &&
              waitpid(child, &status, 0) == child);
    return status;
}
