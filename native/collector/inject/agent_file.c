#include "agent_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "options.h"
#include "unwind/elf_file.h"

/* They hold the headers and the build id. */
#define TELLING_BYTES 1024

static struct {
    char *path;
    struct elf_file file;
    uint64_t door;
    uint8_t start[TELLING_BYTES];
} agent;

static void look_for_door(const char *name, const Elf64_Sym *symbol, void *unused) {
    (void)unused;
    if (!strcmp(name, DOOR_SYMBOL))
        agent.door = symbol->st_value;
}

static void open_agent(void) {
    if (agent.path)
        return;
    const char *token = strstr(options.preload, "$LIB");
    if (asprintf(&agent.path, "%.*s%s%s", token ? (int)(token - options.preload) : 0,
                 options.preload, token ? "lib64" : "", token ? token + 4 : options.preload) < 0)
        fail(STATUS_CANNOT_RECORD, "cannot name the agent");
    elf_file_init(&agent.file, open(agent.path, O_RDONLY | O_CLOEXEC));
    elf_file_each_symbol(&agent.file, false, look_for_door, NULL);
    if (pread(agent.file.fd, agent.start, TELLING_BYTES, 0) != TELLING_BYTES || !agent.door)
        fail(STATUS_CANNOT_RECORD, agent.path);
}

const char *agent_file_path(void) {
    open_agent();
    return agent.path;
}

int agent_file_descriptor(void) {
    open_agent();
    return agent.file.fd;
}

uint64_t agent_file_find_door(const struct hold *hold) {
    open_agent();
    FILE *maps = open_proc(hold->live, "maps");
    char *line = NULL, access[5];
    uint64_t door = 0, start, offset;
    uint8_t bytes[TELLING_BYTES];
    for (size_t size = 0; maps && !door && getline(&line, &size, maps) > 0;)
        if (strstr(line, "/" AGENT_FILE) &&
            sscanf(line, "%" SCNx64 "-%*x %4s %" SCNx64, &start, access, &offset) == 3 &&
            access[2] == 'x' && !offset && hold_read(hold, start, bytes, sizeof bytes) &&
            !memcmp(bytes, agent.start, sizeof bytes))
            door = start + agent.door;
    free(line);
    if (maps)
        fclose(maps);
    return door;
}
