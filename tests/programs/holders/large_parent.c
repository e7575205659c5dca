/* Fills 64 MiB of the kind that WAY names. A child then puts a block of its own there. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (64 << 20)

enum { DATA, MAPPING, BLOCK };

void *data[WAY == DATA ? BYTES / sizeof(void *) : 1], **table;

int main(void) {
    table = WAY == DATA ? data
            : WAY == BLOCK
                ? malloc(BYTES)
                : mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(table, 1, BYTES);
    if (!fork()) {
        table[100] = malloc(77);
        _exit(0);
    }
    wait(NULL);
    return 0;
}
