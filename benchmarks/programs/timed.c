/* timed FILE COMMAND...: runs the command, and writes its own CPU seconds, the time of its exit,
 * and the peak RSS in KiB of whatever started us. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long parents_peak_kib(void) {
    char line[256];
    long peak = 0;
    snprintf(line, sizeof line, "/proc/%d/status", getppid());
    FILE *status = fopen(line, "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "VmHWM: %ld", &peak);
    return peak;
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    if (fork() == 0)
        _exit(execvp(argv[2], argv + 2));
    int status;
    struct rusage usage;
    struct timespec now;
    wait3(&status, 0, &usage);
    clock_gettime(CLOCK_REALTIME, &now);
    double seconds = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
                     (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    FILE *out = fopen(argv[1], "w");
    fprintf(out, "%f %ld%09ld %ld\n", seconds, now.tv_sec, now.tv_nsec, parents_peak_kib());
    return fclose(out) || status;
}
