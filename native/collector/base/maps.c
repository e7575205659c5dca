#include "maps.h"

#include <stdlib.h>
#include <string.h>

#include "files.h"

struct maps maps_open(pid_t pid) {
    return (struct maps){.file = open_proc(pid, "maps")};
}

void maps_close(struct maps *maps) {
    free(maps->texts[0]);
    free(maps->texts[1]);
    if (maps->file)
        fclose(maps->file);
}

bool maps_next(struct maps *maps, struct map_line *line) {
    bool turn = maps->turn = !maps->turn;
    while (maps->file && getline(&maps->texts[turn], &maps->capacities[turn], maps->file) > 0)
        if (map_line_parse(maps->texts[turn], line))
            return true;
    return false;
}

/* sscanf would take several times as long, and a process may have 65,000 lines. */
bool map_line_parse(char *text, struct map_line *line) {
    char *range = strsep(&text, " "), *access = strsep(&text, " "), *offset = strsep(&text, " ");
    char *device = strsep(&text, " ");
    uint64_t start = strtoull(range, &range, 16);
    if (*range != '-' || !text || strlen(access) != 4)
        return false;
    text[strcspn(text, "\n")] = 0;
    uint64_t inode = strtoull(text, &text, 10);
    *line = (struct map_line){.start = start,
                              .end = strtoull(range + 1, NULL, 16),
                              .offset = strtoull(offset, NULL, 16),
                              .inode = inode,
                              .access = access,
                              .device = device,
                              .path = text + strspn(text, " ")};
    return true;
}
