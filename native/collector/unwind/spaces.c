#include "spaces.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output/binaries.h"
#include "remapped.h"

/* Between the segments of a file that is aligned for huge pages. */
#define LARGEST_HOLE (2u << 20)

void space_deinit(struct space *space) {
    free(space->items);
    *space = (struct space){.known = true};
}

void space_copy(struct space *space, const struct space *from) {
    RESERVE(space->items, space->capacity, from->count);
    for (space->count = 0; space->count < from->count; space->count++)
        space->items[space->count] = from->items[space->count];
    space->known = from->known;
    space->edition = from->edition;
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

/* Only code is known to be mapped, but a file's writable data follows its code. */
uint32_t space_variable(const struct space *space, uint64_t address) {
    for (size_t i = first_ending_after(space, address); i--;) {
        const struct code *code = &space->items[i];
        if (!code->object)
            continue;
        EACH_SEGMENT(segment, &code->object->file, PT_LOAD) {
            if (address - code->bias - segment->p_vaddr < segment->p_memsz) {
                object_load(code->object);
                return variable_id(code->object->binary, address - code->bias, false);
            }
        }
    }
    return 0;
}

bool space_has_file_in(const struct space *space, uint64_t start, uint64_t end) {
    for (size_t i = first_ending_after(space, start);
         i < space->count && space->items[i].start < end; i++)
        if (space->items[i].object)
            return true;
    return false;
}

static void insert(struct space *space, struct code code) {
    static uint64_t editions;
    space->edition = ++editions;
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

static bool is_binary(const struct object *object) {
    return object && (object->file.segments || object->file.build_id_size);
}

static bool restore(struct space *space, pid_t pid, struct code code) {
    bool holds = is_binary(code.object) &&
                 remapped_holds(pid, code.object, code.bias, &code.start, &code.end);
    if (holds)
        insert(space, code);
    return holds;
}

/* A copy may be filled only after it was mapped, so one that fails the test now is remembered. */
static void insert_over(struct space *space, pid_t pid, struct code code) {
    struct code under[8];
    size_t count = 0;
    for (size_t i = first_ending_after(space, code.start);
         i < space->count && space->items[i].start < code.end && count < COUNT_OF(under); i++) {
        struct code old = space->items[i];
        if (old.former || is_binary(old.object))
            under[count++] = (struct code){MAX(old.start, code.start), MIN(old.end, code.end),
                                           old.bias, old.former ? old.former : old.object, NULL};
    }
    insert(space, code);
    for (const struct code *it = under; it < under + count; it++)
        if (!restore(space, pid, *it) && !code.object)
            insert(space, (struct code){it->start, it->end, it->bias, NULL, it->object});
}

void space_add(struct space *space, pid_t pid, const struct mapped_file *mapped) {
    struct code code = {mapped->start, mapped->end, 0, object_for(pid, mapped), NULL};
    if (code.object)
        code.bias = code.start - elf_file_code_address(&code.object->file, mapped->offset);
    if (is_binary(code.object))
        insert(space, code);
    else
        insert_over(space, pid, code);
}

/* A line of /proc/PID/maps. */
struct line {
    char *text;
    size_t capacity;
    struct mapped_file mapped;
    bool is_code;
};

static bool read_line(FILE *maps, struct line *line) {
    if (getline(&line->text, &line->capacity, maps) <= 0)
        return false;
    struct mapped_file *mapped = &line->mapped;
    char *at = line->text;
    at[strcspn(at, "\n")] = 0;
    *mapped = (struct mapped_file){.start = strtoull(at, &at, 16), .path = ""};
    mapped->end = *at ? strtoull(at + 1, &at, 16) : 0;
    if (!(line->is_code = strlen(at) > 5))
        return true;
    line->is_code = at[3] == 'x';
    mapped->offset = strtoull(at + 5, &at, 16);
    at += strspn(at, " ");
    mapped->inode = strtoull(at + strcspn(at, " "), &at, 10); /* after the device */
    mapped->path = at + strspn(at, " ");
    return true;
}

/* Nothing says what was there before, but the rest of the file is still mapped next to it. */
static void restore_beside(struct space *space, pid_t pid, const struct line *line,
                           const struct line *neighbour) {
    const struct code *code = line->is_code ? space_find(space, line->mapped.start) : NULL;
    if (!code || is_binary(code->object) || !neighbour->mapped.inode ||
        neighbour->mapped.inode == line->mapped.inode)
        return;
    struct object *object = object_if_binary(pid, &neighbour->mapped);
    if (object)
        restore(space, pid,
                (struct code){line->mapped.start, line->mapped.end,
                              remapped_bias(object, &neighbour->mapped, neighbour->is_code), object,
                              NULL});
}

void space_read(struct space *space, pid_t pid) {
    FILE *maps = open_proc(pid, "maps");
    struct space fresh = {0};
    struct line lines[2] = {{0}};
    for (int turn = 0; maps && read_line(maps, &lines[turn]); turn = !turn) {
        const struct line *line = &lines[turn], *before = &lines[!turn];
        if (line->is_code)
            space_add(&fresh, pid, &line->mapped);
        if (before->text && line->mapped.start - before->mapped.end <= LARGEST_HOLE) {
            restore_beside(&fresh, pid, line, before);
            restore_beside(&fresh, pid, before, line);
        }
    }
    if (fresh.count) {
        space_deinit(space);
        *space = fresh;
    }
    space->known = true;
    free(lines[0].text);
    free(lines[1].text);
    if (maps)
        fclose(maps);
}
