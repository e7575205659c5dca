/* Has the name that every CPython exports, and nothing else of one. */
#include <time.h>

void PyEval_EvalCode(void) {
    while (clock() < CLOCKS_PER_SEC / 20)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

int main(void) {
    PyEval_EvalCode();
    return 0;
}
