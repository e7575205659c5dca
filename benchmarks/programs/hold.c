/* hold BLOCKS SIZE: a child holds the blocks and exits. Prints its KiB in use before the exit, page
 * tables included, and then its peak RSS, which includes the leak scan's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

void **volatile held;

static long kib_in(const char *path, const char *label) {
    char line[256];
    long found = 0;
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, label, strlen(label)))
            found = atol(line + strlen(label));
    if (file)
        fclose(file);
    return found;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    if (fork() == 0) {
        long count = atol(argv[1]), size = atol(argv[2]);
        held = calloc(count, sizeof *held); /* one wide array is the scan's worst case */
        for (long i = 0; i < count; i++)
            held[i] = memset(malloc(size), 1, size < 32 ? size : 32);
        printf("%ld\n",
               kib_in("/proc/self/smaps_rollup", "Rss:") + kib_in("/proc/self/status", "VmPTE:"));
        return 0;
    }
    struct rusage usage;
    int status;
    if (wait3(&status, 0, &usage) < 0 || status != 0)
        return 1;
    printf("%ld\n", usage.ru_maxrss);
    return 0;
}
