/* The lines of /proc/PID/maps. A process that is gone has none. */
#pragma once

#include <stdio.h>

#include "support.h"

struct map_line {
    uint64_t start, end, offset, inode;
    const char *access; /* as in "r-xp" */
    const char *device;
    const char *path; /* empty if there is none */
};

struct maps {
    FILE *file;
    char *texts[2];
    size_t capacities[2];
    bool turn;
};

struct maps maps_open(pid_t pid);
void maps_close(struct maps *maps);

/* The line's texts are good until the next but one. */
bool maps_next(struct maps *maps, struct map_line *line);

/* For smaps, most of whose lines are of another kind. It cuts `text` into pieces. */
bool map_line_parse(char *text, struct map_line *line);
