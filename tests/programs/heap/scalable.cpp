/* With -DDIRECT it loses a block of TBB's allocator. Otherwise only TBB's scheduler uses that. */
#include <tbb/parallel_for.h>
#include <tbb/scalable_allocator.h>

int main() {
#ifdef DIRECT
    return !scalable_malloc(1001);
#else
    tbb::parallel_for(0, 100, [](int) {});
#endif
}
