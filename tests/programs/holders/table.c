/* Two older blocks side by side. A variable holds the first only by its end, as Rust does a hash
 * table, and only main's frame holds the second. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SLOTS 100

void **table_end;

int main(void) {
    table_end = (void **)calloc(SLOTS + 4, sizeof(void *)) + SLOTS;
    void **volatile own_end = (void **)calloc(SLOTS + 4, sizeof(void *)) + SLOTS;
    printf("%d\n", getpid());
    for (int count; !fflush(stdout) && scanf("%d", &count) == 1; puts("ok")) {
        for (; count; count--) {
            table_end[-count] = malloc(1000);
            own_end[-count] = malloc(700);
        }
    }
}
