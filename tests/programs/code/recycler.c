/* recycler map|dump|clockless: generates a function, runs it, and puts another in its place.
 *
 * It waits for input twice. With a dump, a third function is then moved there. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "cpu/work.h"

#define CODE_BYTES 32

typedef void generated(void (*callee)(void));

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret. The second has its call further on. */
static const char early_call[CODE_BYTES] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
static const char late_call[CODE_BYTES] =
    "\x55\x48\x89\xe5\x90\x90\x90\x90\x90\x90\x90\x90\xff\xd7\x5d\xc3";

static void *volatile sink;
static int list, is_dump;

static void append(uint32_t type, const uint64_t *fields, size_t size, const char *name,
                   const char *code) {
    struct iovec parts[] = {{NULL, 16},
                            {(void *)fields, size},
                            {(void *)name, name ? strlen(name) + 1 : 0},
                            {(void *)code, code ? CODE_BYTES : 0}};
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t length = 16 + size + parts[2].iov_len + parts[3].iov_len;
    parts[0].iov_base = (uint64_t[]){type | length << 32, now.tv_sec * 1000000000ull + now.tv_nsec};
    CHECK(writev(list, parts, 4) > 0);
}

static generated *generate(char *place, const char *name, const char *code, uint64_t index) {
    uint64_t at = (uintptr_t)memcpy(place, code, CODE_BYTES);
    if (is_dump)
        append(0, (uint64_t[]){getpid(), at, at, CODE_BYTES, index}, 40, name, code);
    else
        dprintf(list, "%lx %x %s\n", at, CODE_BYTES, name);
    return (generated *)place;
}

static generated *move(char *from, char *to, uint64_t index) {
    uint64_t at = (uintptr_t)memcpy(to, from, CODE_BYTES);
    append(1, (uint64_t[]){getpid(), at, (uintptr_t)from, at, CODE_BYTES, index}, 48, NULL, NULL);
    return (generated *)to;
}

#define CALLEE(name, size)        \
    KEPT static void name(void) { \
        SPIN(30);                 \
        sink = malloc(size);      \
        sink = NULL;              \
    }
CALLEE(under_first, 801)
CALLEE(under_second, 802)
CALLEE(under_third, 803)
/* At these samples the collector looks at the map, just before and after it has grown. */
CALLEE(warm_up, 804)

int main(int argc, char **argv) {
    CHECK(argc == 2);
    char path[64];
    is_dump = strcmp(argv[1], "map");
    snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    CHECK((list = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644)) >= 0);
    if (is_dump) {
        uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, getpid()};
        header[8] = !strcmp(argv[1], "clockless");
        CHECK(write(list, header, sizeof header) > 0);
        CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, list, 0) != MAP_FAILED);
    }
    char *room =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    generated *first = generate(room, "first", early_call, 1);
    first(under_first);
    first(warm_up);
    await_input();
    generated *second = generate(room, "second", early_call, 2);
    second(warm_up);
    await_input();
    second(under_second);
    if (is_dump) {
        generate(room + 128, "third", late_call, 3);
        move(room + 128, room, 3)(under_third);
    }
    return 0;
}
