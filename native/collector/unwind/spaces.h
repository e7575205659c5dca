/* Where a process has code mapped. The kernel reports no unmapping, so a mapping stays until
 * another takes its place. */
#pragma once

#include "objects.h"

struct code {
    uint64_t start, end;
    uint64_t bias;         /* from a link-time address */
    struct object *object; /* NULL for generated code */
    struct object *former; /* the file that such code has taken the place of, with `bias` */
};

struct space {
    struct code *items; /* in order */
    size_t count, capacity;
    bool known;       /* false if there may be mappings that were never reported */
    uint64_t edition; /* two spaces with the same have the same items */
};

void space_deinit(struct space *space);
void space_copy(struct space *space, const struct space *from);
void space_add(struct space *space, pid_t pid, const struct mapped_file *mapped);

/* Starts again from /proc, unless that has nothing. */
void space_read(struct space *space, pid_t pid);

const struct code *space_find(const struct space *space, uint64_t address);
/* The location of an address in a file's data, or 0. */
uint32_t space_variable(const struct space *space, uint64_t address);
bool space_has_file_in(const struct space *space, uint64_t start, uint64_t end);
