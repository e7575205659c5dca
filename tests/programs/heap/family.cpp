/* Every standard way to allocate. Sizes from 1000 are lost, and those from 2000 are freed. */
#include <malloc.h>

#include <new>

#include "common.h"

extern "C" void *mallocx(size_t, int) __attribute__((weak));
extern "C" void sdallocx(void *, size_t, int) __attribute__((weak));
extern "C" void *tc_malloc(size_t) __attribute__((weak));
extern "C" void *mi_malloc(size_t) __attribute__((weak));

static volatile size_t too_much = SIZE_MAX / 4;
static void *volatile kept;

APART void *aligned(void *block, size_t alignment) {
    CHECK(block && (uintptr_t)block % alignment == 0);
    return block;
}

APART void *by_posix_memalign(size_t size) {
    void *block;
    CHECK(posix_memalign(&block, 256, size) == 0);
    return aligned(block, 256);
}

APART void c_functions(size_t base, void (*end)(void *)) {
    end(malloc(base + 1));
    end(calloc(2, base / 2 + 1));
    end(realloc(use(NULL), base + 3));
    end(realloc(use(malloc(base + 4)), base + 5));
    end(reallocarray(NULL, 2, base / 2 + 3));
    end(aligned(memalign(64, base + 7), 64));
    end(aligned(aligned_alloc(8, base + 8), 8));
    end(by_posix_memalign(base + 9));
    end(aligned(valloc(base + 10), 4096));
}

APART void operators() {
    const std::align_val_t wide{128};
    use(operator new(1021));
    use(operator new[](1022));
    use(operator new(1023, std::nothrow));
    use(operator new[](1024, std::nothrow));
    aligned(operator new(1025, wide), 128);
    aligned(operator new[](1026, wide), 128);
    aligned(operator new(1027, wide, std::nothrow), 128);
    aligned(operator new[](1028, wide, std::nothrow), 128);

    operator delete(use(operator new(2021)));
    operator delete[](use(operator new[](2022)));
    operator delete(use(operator new(2023)), 2023);
    operator delete[](use(operator new[](2024)), 2024);
    operator delete(use(operator new(2025, std::nothrow)), std::nothrow);
    operator delete[](use(operator new[](2026, std::nothrow)), std::nothrow);
    operator delete(use(operator new(2027, wide)), wide);
    operator delete[](use(operator new[](2028, wide)), wide);
    operator delete(use(operator new(2029, wide)), 2029, wide);
    operator delete[](use(operator new[](2030, wide)), 2030, wide);
    operator delete(use(operator new(2031, wide, std::nothrow)), wide, std::nothrow);
    operator delete[](use(operator new[](2032, wide, std::nothrow)), wide, std::nothrow);
}

static void everything() {
    c_functions(1000, [](void *block) { use(block); });
    c_functions(2000, free);
    operators();
}

static int handler_calls;

static void on_shortage() {
    kept = holding(1102, kept);
    if (++handler_calls == 2)
        std::set_new_handler(nullptr);
}

static void failures() {
    kept = malloc(1101);
    errno = 0;
    CHECK(!use(malloc(too_much)) && errno == ENOMEM);
    CHECK(!use(calloc(too_much, 16)));
    CHECK(!use(realloc(kept, too_much)));
    CHECK(!use(reallocarray(kept, too_much + 1, 4)));
    void *untouched = &handler_calls;
    CHECK(posix_memalign(&untouched, 3, 8) == EINVAL && untouched == &handler_calls);
    CHECK(!use(operator new(too_much, std::nothrow)));
    std::set_new_handler(on_shortage);
    try {
        use(operator new(too_much));
        CHECK(false);
    } catch (const std::bad_alloc &) {
        CHECK(handler_calls == 2);
    }
    use(operator new(1103));
}

static void oddities() {
    CHECK(!mallocx && !sdallocx && !tc_malloc && !mi_malloc);
    errno = EDOM;
    CHECK(!use(realloc(use(malloc(2101)), 0)));
    free(use(NULL));
    lose(0);
    kept = malloc(0);
    use(pvalloc(5000));
    munmap(map(4096), 4096);
    CHECK(errno == EDOM);
}

/* Of each size around a power of two: one freed, one lost, one held, one held by its last byte. */
static void boundaries() {
    static void *volatile held[200];
    int count = 0;
    for (int bits = 5; bits <= 22; bits++) {
        for (size_t size = (1ul << bits) - 1; size <= (1ul << bits) + 1; size++) {
            free(use(malloc(size)));
            lose(size);
            held[count++] = malloc(size);
            held[count++] = (char *)calloc(1, size) + size - 1;
        }
    }
    use(held[0]);
}

static void huge() {
    kept = malloc((4ul << 30) + 1);
    CHECK(kept);
    ((void **)kept)[1 << 28] = malloc(1201);
    lose((2ul << 30) + 3);
}

int main(int argc, char **argv) {
    MODE(everything);
    MODE(failures);
    MODE(oddities);
    MODE(boundaries);
    MODE(huge);
    return 2;
}
