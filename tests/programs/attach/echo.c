/* Answers each line, and needs so little that it builds for any ABI. */
#include <stdio.h>
#include <unistd.h>

int main(void) {
    char line[256];
    dprintf(1, "%d\n", getpid());
    while (fgets(line, sizeof line, stdin))
        dprintf(1, "ok\n");
}
