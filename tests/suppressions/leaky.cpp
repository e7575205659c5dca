// Each leak has its own size and its own chain of functions.
#include <malloc.h>
#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <new>

#define SITE __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

void *volatile sink;
void *volatile null;
const char *volatile text = "twelve bytes";

namespace shop {
INLINED void plain() {
    sink = malloc(1);
}
template <class T> INLINED void typed() {
    sink = malloc(sizeof(T));
}

struct Cart {
    SITE Cart() {
        sink = new char[3];
    }
};

SITE void inlines() {
    plain();
    typed<unsigned long>();
}
} // namespace shop

static SITE void cloned(int size) {
    sink = calloc(1, size);
}
SITE void from_null() {
    sink = realloc(null, 5);
}
SITE void grown() {
    sink = realloc(sink = malloc(1), 6);
}
SITE void copied() {
    sink = strdup(text);
}
SITE void quiet() {
    sink = new (std::nothrow) char[9];
}
SITE void aligned() {
    sink = aligned_alloc(64, 64);
}
SITE void paged() {
    sink = valloc(10);
}

SITE void posix() {
    void *block;
    sink = posix_memalign(&block, 64, 11) ? nullptr : block;
}

SITE void deep(int levels) {
    if (levels)
        deep(levels - 1);
    else
        sink = malloc(12);
    null = nullptr;
}

SITE void *worker(void *) {
    sink = malloc(14);
    return nullptr;
}

__attribute__((constructor)) void early() {
    sink = malloc(15);
}
SITE void late() {
    sink = malloc(16);
}

int main() {
    shop::inlines();
    shop::Cart cart;
    cloned(4);
    from_null();
    grown();
    copied();
    quiet();
    aligned();
    paged();
    posix();
    deep(30);
    setenv("LEAKY", "0123456789", 1);
    pthread_t thread;
    pthread_create(&thread, nullptr, worker, nullptr);
    pthread_join(thread, nullptr);
    atexit(late);
}
