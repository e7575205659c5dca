/* Builds differ only in the name of the function that works, which is -DNAME. */
#include "work.h"

KEPT static void NAME(void) {
    SPIN(60);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1)
        await_input();
    NAME();
    return 7;
}
