#include "agent_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/maps.h"
#include "base/options.h"
#include "unwind/elf_file.h"

/* They hold the headers and the build id. */
#define TELLING_BYTES 1024

/* The second is musl's in a mixed tree. It is of the same sources, and so has the same door. */
static struct agent {
    char *path;
    struct elf_file file;
    uint64_t door;
    uint8_t start[TELLING_BYTES];
} agent, for_musl;

static void look_for_door(const char *name, const Elf64_Sym *symbol, void *door) {
    if (!strcmp(name, DOOR_SYMBOL))
        *(uint64_t *)door = symbol->st_value;
}

static bool read_agent(struct agent *read) {
    elf_file_init(&read->file, open(read->path, O_RDONLY | O_CLOEXEC));
    elf_file_each_symbol(&read->file, false, look_for_door, &read->door);
    return pread(read->file.fd, read->start, TELLING_BYTES, 0) == TELLING_BYTES && read->door;
}

static void open_agent(void) {
    if (agent.path)
        return;
    char *first = for_musl.path = copy_string(options.preload);
    *strchrnul(first, ':') = 0;
    const char *token = strstr(first, "$LIB");
    if (asprintf(&agent.path, "%.*s%s%s", token ? (int)(token - first) : 0, first,
                 token ? "lib64" : "", token ? token + 4 : first) < 0)
        fail(STATUS_CANNOT_RECORD, "cannot name the agent");
    if (!read_agent(&agent))
        fail(STATUS_CANNOT_RECORD, agent.path);
    if (!token || !read_agent(&for_musl) || memcmp(for_musl.start, agent.start, EI_CLASS + 1))
        for_musl.door = 0;
}

const char *agent_file_path(void) {
    open_agent();
    return agent.path;
}

int agent_file_descriptor(void) {
    open_agent();
    return agent.file.fd;
}

static uint64_t door_at(const struct hold *hold, uint64_t base) {
    uint8_t bytes[TELLING_BYTES];
    if (!hold_read(hold, base, bytes, sizeof bytes))
        return 0;
    uint64_t door = !memcmp(bytes, agent.start, sizeof bytes)      ? agent.door
                    : !memcmp(bytes, for_musl.start, sizeof bytes) ? for_musl.door
                                                                   : 0;
    return door ? base + door : 0;
}

/* Some linkers put the headers in a mapping of their own, before the code's. */
static uint64_t search(const struct hold *hold, bool *is_mapped) {
    struct maps maps = maps_open(hold->live);
    uint64_t door = 0, base = 0;
    for (struct map_line line; !door && maps_next(&maps, &line);) {
        if (!strstr(line.path, "/" AGENT_FILE))
            continue;
        base = line.offset ? base : line.start;
        if (line.access[2] == 'x' && (*is_mapped = base))
            door = door_at(hold, base);
    }
    maps_close(&maps);
    return door;
}

uint64_t agent_file_find_door(const struct hold *hold) {
    open_agent();
    return search(hold, &(bool){false});
}

bool agent_file_is_foreign(const struct hold *hold) {
    bool is_mapped = false;
    open_agent();
    return !search(hold, &is_mapped) && is_mapped;
}
