/* An allocator that forktail does not know, and programs that only look like one. */
#include "common.h"
#include "forktail.h"

static void *volatile kept;

APART void *bump_malloc(size_t size) {
    static char *next;
    if (!next)
        next = map(1 << 20);
    return (next += size) - size;
}

/* Only its large blocks are mapped. */
APART void *checked_malloc(size_t size) {
    return size > 65536 ? map(size) : malloc(size);
}

APART void *guarded_malloc(size_t size) {
    return map(size);
}

static void allocator(void) {
    use(bump_malloc(1001));
}

static void allocator_and_leak(void) {
    allocator();
    lose(1002);
}

static void marked(void) {
    kept = bump_malloc(1001);
    FORKTAIL_ALLOC(kept, 1001);
}

static void buffer(void) {
    kept = map(64 << 20);
}

static void wrapper(void) {
    kept = checked_malloc(1 << 20);
    free(checked_malloc(1001));
}

static void all_given_back(void) {
    munmap(guarded_malloc(4096), 4096);
}

int main(int argc, char **argv) {
    MODE(allocator);
    MODE(allocator_and_leak);
    MODE(marked);
    MODE(buffer);
    MODE(wrapper);
    MODE(all_given_back);
    return 2;
}
