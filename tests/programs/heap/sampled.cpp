/* Operators whose true totals are known, and a shortage that they must still tell of. */
#include <sys/resource.h>

#include <new>

#include "common.h"

APART void single(void) {
    for (int i = 0; i < 1000000; i++)
        operator delete(use(operator new(16)));
}

APART void array(void) {
    for (int i = 0; i < 500000; i++)
        operator delete[](use(operator new[](32)));
}

int main(void) {
    single();
    array();
    struct rlimit none = {4096, RLIM_INFINITY};
    CHECK(!setrlimit(RLIMIT_DATA, &none));
    try {
        for (;;)
            CHECK(use(operator new(8)));
    } catch (const std::bad_alloc &) {
        _exit(0);
    }
}
