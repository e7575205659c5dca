#include "spaces.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void space_deinit(struct space *space) {
    free(space->items);
    *space = (struct space){.known = true};
}

void space_copy(struct space *space, const struct space *from) {
    RESERVE(space->items, space->capacity, from->count);
    for (space->count = 0; space->count < from->count; space->count++)
        space->items[space->count] = from->items[space->count];
    space->known = from->known;
}

static size_t first_ending_after(const struct space *space, uint64_t address) {
    size_t low = 0, high = space->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (space->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct code *space_find(const struct space *space, uint64_t address) {
    size_t index = first_ending_after(space, address);
    return index < space->count && space->items[index].start <= address ? &space->items[index]
                                                                        : NULL;
}

void space_add(struct space *space, pid_t pid, const struct mapped_file *mapped) {
    struct code code = {mapped->start, mapped->end, 0, object_for(pid, mapped)};
    if (code.object)
        code.bias = code.start - elf_file_code_address(&code.object->file, mapped->offset);

    /* It replaces items `first` to `last`, of which the outer two may stick out. */
    size_t first = first_ending_after(space, code.start), last = first, count = 0;
    while (last < space->count && space->items[last].start < code.end)
        last++;
    struct code pieces[3];
    if (first < last && space->items[first].start < code.start) {
        pieces[count] = space->items[first];
        pieces[count++].end = code.start;
    }
    pieces[count++] = code;
    if (first < last && space->items[last - 1].end > code.end) {
        pieces[count] = space->items[last - 1];
        pieces[count++].start = code.end;
    }
    RESERVE(space->items, space->capacity, space->count + 2);
    memmove(space->items + first + count, space->items + last, (space->count - last) * sizeof code);
    memcpy(space->items + first, pieces, count * sizeof code);
    space->count += count - (last - first);
}

void space_read(struct space *space, pid_t pid) {
    FILE *maps = open_proc(pid, "maps");
    struct space fresh = {0};
    char *line = NULL, access[5];
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        struct mapped_file mapped = {0};
        const char *flags = strchr(line, ' ');
        int name = 0;
        if (!flags || flags[3] != 'x' ||
            sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                   &mapped.start, &mapped.end, access, &mapped.offset, &mapped.inode, &name) != 5)
            continue;
        line[strcspn(line, "\n")] = 0;
        mapped.path = line + MIN((size_t)name, strlen(line));
        space_add(&fresh, pid, &mapped);
    }
    if (fresh.count) {
        space_deinit(space);
        *space = fresh;
    }
    space->known = true;
    free(line);
    if (maps)
        fclose(maps);
}
