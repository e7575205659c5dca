/* Moves its memory as it is told, a line at a time, and answers "ok". Amounts are in MiB.
 *
 *   take N, other N   keep blocks from one site, or from another
 *   spread N          the same from 1,024 stacks
 *   give              free them all
 *   map N, unmap      a mapping of its own
 *   touch N           static memory, which only RSS shows
 *   fork              a child takes over, and the parent waits
 *
 * Several may share a line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1ul << 20)
#define IS(text) (!strcmp(word, text))

static void *blocks[8192], *mapping;
static size_t count, mapped;
static volatile char pages[64 * MIB];

static void take(size_t amount) {
    while (amount--)
        blocks[count++] = malloc(MIB);
}

static void other(size_t amount) {
    while (amount--)
        blocks[count++] = malloc(MIB);
}

static void spread(int depth, size_t size) {
    if (!depth) {
        blocks[count++] = malloc(size);
        return;
    }
    spread(depth - 1, size);
    spread(depth - 1, size);
}

static void map(size_t amount) {
    mapped = amount * MIB;
    mapping = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static size_t amount(void) {
    return atol(strtok(NULL, " \n"));
}

static void obey(const char *word) {
    if (IS("take"))
        take(amount());
    else if (IS("other"))
        other(amount());
    else if (IS("spread"))
        spread(10, amount() * MIB / 1024);
    else if (IS("give"))
        while (count)
            free(blocks[--count]);
    else if (IS("map"))
        map(amount());
    else if (IS("unmap"))
        munmap(mapping, mapped);
    else if (IS("touch"))
        for (size_t at = 0, end = amount() * MIB; at < end; at += 4096)
            pages[at] = 1;
    else if (IS("fork") && fork())
        _exit(wait(NULL) < 0);
}

int main(void) {
    char line[128];
    while (fgets(line, sizeof line, stdin)) {
        for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n"))
            obey(word);
        if (write(1, "ok\n", 3) < 0)
            return 1;
    }
    return 0;
}
