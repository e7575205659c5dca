#include "members.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "base/options.h"
#include "base/own_processes.h"
#include "cpu/survey.h"
#include "perf/perf.h"

#define LOOK_NS (250 * MILLISECOND_NS)
#define OPEN_FOLDERS 8

static int read_list(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    FILE *list =
        kind == FTW_F && !strcmp(path + place->base, "cgroup.procs") ? fopen(path, "re") : NULL;
    if (!list)
        return 0;
    for (pid_t pid; fscanf(list, "%d", &pid) == 1;)
        if (pid > 0 && !process_find(pid) && !is_own_process(pid))
            survey_process(pid, now_ns());
    fclose(list);
    return 0;
}

void members_poll(void) {
    static uint64_t next_look;
    uint64_t began = now_ns();
    if (options.target != CGROUP || !sampling.watches_cpus || began < next_look)
        return;
    nftw(options.cgroup, read_list, OPEN_FOLDERS, FTW_MOUNT);
    /* A slice may have thousands of groups below it. */
    next_look = began + MAX(LOOK_NS, 100 * (now_ns() - began));
}
