/* size_t is part of these operators' names. */
#include <new>

#include "heap/common.h"

struct Odd {
    char bytes[101];
};

int main() {
    use(new Odd);
    use(new char[102]);
    delete static_cast<Odd *>(use(new Odd));
    try {
        volatile size_t too_much = PTRDIFF_MAX;
        for (;;)
            use(::operator new(too_much + 1));
    } catch (const std::bad_alloc &) {
    }
    scrub();
}
