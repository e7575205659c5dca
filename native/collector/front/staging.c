#include "staging.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>

#include "segment.h"
#include "stub.h"

#define UNNAMEABLE " :;$"
/* Where inject/agent_file.c looks for the agent itself. */
#define OWN_FOLDER "lib64"

static struct {
    const char *bytes;
    size_t size;
    bool is_for_glibc;
} agent;

/* A glibc on this machine, and what its loader replaces $LIB with. */
static struct glibc {
    const char *folder;
    struct abi abi;
    bool fits;
} glibcs[16];
static size_t glibc_count;

static char *find_agent(const char *own_name) {
    char *own = realpath("/proc/self/exe", NULL);
    if (!own && !(own = realpath(own_name, NULL)))
        REFUSE("cannot tell where forktail-collect is; mount /proc");
    char *path = formatted("%.*s/" AGENT_FILE, (int)(strrchr(own, '/') - own), own);
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file))
        REFUSE("%s: %s; keep the kit's two files in one folder", path, strerror(errno));
    agent.bytes = mmap(NULL, agent.size = file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (agent.bytes == MAP_FAILED || agent.size < ABI_BYTES || memcmp(agent.bytes, "\177ELF", 4))
        REFUSE("%s is damaged; copy the kit again", path);
    agent.is_for_glibc = memmem(agent.bytes, agent.size, "GLIBC_2.", 8);
    return path;
}

static void find_glibcs(void) {
    struct abi own = abi_of(agent.bytes);
    glob_t found = {0};
    glob("/lib*/libc.so.6", 0, NULL, &found);
    glob("/lib/*-linux-*/libc.so.6", GLOB_APPEND, NULL, &found);
    glob("/usr/lib32/libc.so.6", GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && glibc_count < COUNT_OF(glibcs); i++) {
        char head[ABI_BYTES + 1], *path = found.gl_pathv[i];
        if (read_file(path, head, sizeof head) < ABI_BYTES)
            continue;
        *strrchr(path, '/') = 0;
        struct abi abi = abi_of(head);
        bool fits = agent.is_for_glibc && abi_equal(abi, own);
        glibcs[glibc_count++] = (struct glibc){path + (path[1] == 'u' ? 5 : 1), abi, fits};
    }
}

/* Whether a loader must choose by $LIB, and the agent's own can be trusted to. */
static bool needs_choice(bool attaches) {
    glob_t musl;
    bool has_own = !agent.is_for_glibc;
    bool has_other = agent.is_for_glibc && !glob("/lib/ld-musl-*", 0, NULL, &musl);
    for (struct glibc *each = glibcs; each < glibcs + glibc_count; each++) {
        if (attaches && !each->fits && !strcmp(each->folder, OWN_FOLDER))
            return false;
        has_own |= each->fits;
        has_other |= !each->fits;
    }
    return has_own && has_other;
}

/* A child may change its user. */
static bool is_open_to_all(const char *path) {
    char *part = copy_string(path);
    struct stat file;
    for (mode_t needed = S_IROTH; *part; *strrchr(part, '/') = 0, needed = S_IXOTH)
        if (stat(part, &file) || !(file.st_mode & needed))
            return false;
    return true;
}

/* Makes it if need be. One that another user could write to would run their code. */
static bool own_folder(const char *path) {
    struct stat found;
    if (!mkdir(path, 0700))
        chmod(path, 0755);
    return !lstat(path, &found) && S_ISDIR(found.st_mode) && found.st_uid == geteuid() &&
           !(found.st_mode & 022);
}

static bool write_whole(const char *path, const void *bytes, size_t size) {
    char *draft = formatted("%s.%d", path, getpid());
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    bool is_whole = write(fd, bytes, size) == (ssize_t)size && !fchmod(fd, 0755);
    if (!close(fd) && is_whole && !rename(draft, path))
        return true;
    unlink(draft);
    return false;
}

/* A stub for that ABI, or without one, a link to the agent. */
static bool fill(const char *top, const char *name, const struct abi *other) {
    char *path = formatted("%s/%s/" AGENT_FILE, top, name), stub[STUB_BYTES];
    own_folder(formatted("%s/%.*s", top, (int)strcspn(name, "/"), name));
    own_folder(formatted("%s/%s", top, name));
    if (other && access(path, F_OK))
        write_whole(path, stub, stub_make(stub, *other));
    utimes(path, NULL);
    return (!other && !link(formatted("%s/" AGENT_FILE, top), path)) || !access(path, F_OK);
}

static bool stage(const char *top, bool with_choice) {
    char *path = formatted("%s/" AGENT_FILE, top);
    bool is_done =
        own_folder(top) && (!access(path, F_OK) || write_whole(path, agent.bytes, agent.size));
    utimes(path, NULL); /* for cleaners of /tmp, which go by age */
    if (!is_done || !with_choice)
        return is_done;
    for (struct glibc *each = glibcs; each < glibcs + glibc_count; each++)
        is_done &= fill(top, each->folder, each->fits ? NULL : &each->abi);
    /* musl takes the name as it is, and passes over a file that is missing. */
    return is_done && fill(top, OWN_FOLDER, NULL) &&
           (agent.is_for_glibc || fill(top, "$LIB", NULL));
}

const char *staging_preload(const char *own_name, bool attaches) {
    char *path = find_agent(own_name);
    find_glibcs();
    bool with_choice = needs_choice(attaches), can_be_named = !strpbrk(path, UNNAMEABLE);
    bool needs_copy = with_choice || !can_be_named || !is_open_to_all(path);
    uint64_t digest = needs_copy ? hash_bytes(glibc_count, agent.bytes, agent.size) : 0;
    const char *bases[] = {"/tmp", "/var/tmp", "/dev/shm", getenv("TMPDIR"), NULL};
    for (const char **base = bases; needs_copy && *base; base++) {
        struct statvfs system;
        char *top =
            formatted("%s/forktail-agent-%u-%llx", *base, geteuid(), (unsigned long long)digest);
        if (**base == '/' && !strpbrk(*base, UNNAMEABLE) && !statvfs(*base, &system) &&
            !(system.f_flag & ST_NOEXEC) && stage(top, with_choice)) {
            path = formatted("%s/%s" AGENT_FILE, top, with_choice ? "$LIB/" : "");
            needs_copy = false;
        }
    }
    if (needs_copy && !can_be_named)
        REFUSE("LD_PRELOAD cannot name %s; move the kit to a path without space, :, ; or $", path);
    munmap((void *)agent.bytes, agent.size);
    return path;
}
