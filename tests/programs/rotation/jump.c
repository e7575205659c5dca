/* Preloaded, it puts the wall clock a year ahead once the file "jump" exists. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME && !access("jump", F_OK))
        now->tv_sec += 365 * 86400;
    return result;
}

time_t time(time_t *place) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return place ? *place = now.tv_sec : now.tv_sec;
}
