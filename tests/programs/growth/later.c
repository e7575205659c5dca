/* Preloaded, it makes the collector's clock run ahead by as many seconds as the file $LATER has
 * bytes. So a test can have a process that is days old. Other programs are left alone. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char path[4096];

__attribute__((constructor)) static void begin(void) {
    if (!strcmp(program_invocation_short_name, "forktail-collect"))
        strncpy(path, getenv("LATER"), sizeof path - 1);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time), error = errno;
    struct stat file;
    if (*path && clock == CLOCK_MONOTONIC && !stat(path, &file))
        time->tv_sec += file.st_size;
    errno = error;
    return result;
}
