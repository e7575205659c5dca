/* Usage: wide N, or deep N. Loses a block at each of N stacks, or at each level of a recursion. */
#include <stdlib.h>
#include <string.h>

#define LEVELS 20

void *volatile last;
void even(int number, int level), odd(int number, int level);

#define FORK(name)                                            \
    __attribute__((noipa)) void name(int number, int level) { \
        if (level == LEVELS)                                  \
            last = malloc(16);                                \
        else if (number >> level & 1)                         \
            odd(number, level + 1);                           \
        else                                                  \
            even(number, level + 1);                          \
        last = NULL;                                          \
    }

FORK(even)
FORK(odd)

__attribute__((noipa)) static void descend(int left) {
    last = malloc(16);
    if (left > 1)
        descend(left - 1);
    last = NULL;
}

int main(int count, char **arguments) {
    if (count != 3)
        return 2;
    int wanted = atoi(arguments[2]);
    if (!strcmp(arguments[1], "deep"))
        descend(wanted);
    else
        for (int number = 0; number < wanted; number++)
            even(number, 0);
    return 0;
}
