/* Usage: N. Loses one block from each of N stacks, whose calls spell their numbers in binary. */
#include <stdlib.h>

void *volatile last;
void left(int number, int bits), right(int number, int bits);

#define BRANCH(name)                                            \
    __attribute__((noinline)) void name(int number, int bits) { \
        if (!bits)                                              \
            last = malloc(16);                                  \
        else if (number & 1)                                    \
            right(number >> 1, bits - 1);                       \
        else                                                    \
            left(number >> 1, bits - 1);                        \
        last = NULL;                                            \
    }

BRANCH(left)
BRANCH(right)

int main(int count, char **arguments) {
    for (int number = count > 1 ? atoi(arguments[1]) : 0; number--;)
        left(number, 20);
    return 0;
}
