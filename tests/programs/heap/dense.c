/* A heap that is large enough for its table to get huge pages. Prints how many mappings ask for
 * those. */
#include "common.h"

#define NODES 1500000

static void *volatile list, *volatile apart[256];

static void print_huge_mappings(void) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[512];
    int count = 0;
    while (fgets(line, sizeof line, maps))
        count += !strncmp(line, "VmFlags:", 8) && strstr(line, " hg");
    fclose(maps);
    printf("%d\n", count);
}

/* The child's block is held only by the last of its parent's, and it loses another. */
APART void dense(void) {
    for (int i = 0; i < NODES; i++) {
        list = holding(24, list);
        if (i % 1000 == 0)
            lose(17);
    }
    if (!fork()) {
        ((void **)list)[1] = malloc(201);
        lose(202);
        scrub();
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    print_huge_mappings();
}

/* A small block in every 512 KiB or so. */
APART void sparse(void) {
    for (size_t i = 0; i < sizeof apart / sizeof *apart; i++) {
        for (int j = 0; j < 5; j++)
            list = memcpy(malloc(100000), (void *)&list, sizeof list);
        apart[i] = malloc(24);
    }
    print_huge_mappings();
}

int main(int argc, char **argv) {
    MODE(dense);
    MODE(sparse);
    return 2;
}
