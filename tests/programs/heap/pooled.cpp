/* libstdc++'s pools. It loses blocks of each, and prints whether they were pooled. */
#include <ext/mt_allocator.h>
#include <ext/pool_allocator.h>
#include <list>

#include "common.h"

template <template <class> class Allocator> static void exercise(size_t size) {
    std::list<int, Allocator<int>> list(100);
    for (int i = 0; i < 10; i++)
        use(Allocator<char>().allocate(size));
}

template <class T> using mt_alloc = __gnu_cxx::__mt_alloc<T>;

int main() {
    exercise<__gnu_cxx::__pool_alloc>(101);
    exercise<mt_alloc>(102);
    bool is_in_environment = false;
    for (char **variable = environ; *variable; variable++)
        is_in_environment |= !strncmp(*variable, "GLIBCXX_FORCE_NEW=", 18);
    CHECK(!is_in_environment);
    puts(mt_alloc<char>()._M_get_options()._M_force_new ? "malloc" : "pool");
    scrub();
}
