/* remapper HOW: puts a copy of its busy code in the place of that code, and then runs it.
 *
 * With WAITS set, it waits for input before and after the run. */
#include <sys/mman.h>

#include "cpu/work.h"

#define PAGE 65536
#define MOVED KEPT __attribute__((section("moved")))
#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)

extern char __start_moved[];
static void *volatile sink;

/* The section has its pages to itself. */
__asm__(".pushsection moved, \"ax\", %progbits\n.balign 65536\n.subsection 1\n.balign 65536\n"
        ".popsection");

MOVED static void inner(void) {
    REPEAT(1000000) STAY();
}

MOVED static void outer(void) {
    FOR_CPU_MS(100) inner();
    sink = malloc(1001);
    sink = NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    char *place = __start_moved, *copy = mmap(NULL, PAGE, DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, place, PAGE);
    if (!strcmp(argv[1], "mremap")) {
        CHECK(!mprotect(copy, PAGE, CODE));
        CHECK(mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place);
    } else if (!strcmp(argv[1], "file")) { /* as on hugetlbfs */
        FILE *file = tmpfile();
        CHECK(write(fileno(file), copy, PAGE) == PAGE);
        CHECK(mmap(place, PAGE, CODE, MAP_SHARED | MAP_FIXED, fileno(file), 0) == place);
        fclose(file);
    } else {
        CHECK(mmap(place, PAGE, DATA, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == place);
        memcpy(place, copy, PAGE);
        if (!strcmp(argv[1], "other")) /* then it is no copy, though these two still run */
            memset(place + PAGE / 4, 0x5a, PAGE / 2);
        __builtin___clear_cache(place, place + PAGE);
        CHECK(!mprotect(place, PAGE, CODE));
    }
    if (getenv("WAITS"))
        await_input();
    outer();
    if (getenv("WAITS"))
        await_input();
    return 0;
}
