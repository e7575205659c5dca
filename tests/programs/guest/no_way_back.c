/* Without unwind tables, clang does not save lr in a function that never returns. */
#include "heap/common.h"

APART void last(void) {
    use(malloc(1001));
    _exit(0);
}

int main(void) {
    last();
}
