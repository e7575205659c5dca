/* A library that gets its blocks in unusual but correct ways, and a program that uses it. */
#include <dlfcn.h>

#include <cstdlib>
#include <new>

struct Thing {
    long value = 0;
    ~Thing() {}
};

extern "C" void *by_version(size_t size);
extern "C" void in_pairs();
extern "C" void fail_once();

#if defined(HIDING) /* by a version script; the compiler still calls the sized delete */
#pragma GCC diagnostic ignored "-Wsized-deallocation"
void *operator new(size_t size) {
    return malloc(size);
}

void operator delete(void *block) noexcept {
    free(block);
}

void in_pairs() {
    Thing *volatile thing = new Thing;
    delete thing;
}

void *by_version(size_t size) {
    void *real = dlvsym(RTLD_NEXT, "malloc", "GLIBC_2.2.5");
    return real ? ((void *(*)(size_t))real)(size) : malloc(size);
}
#elif defined(FAILING)
extern "C" void *__libc_malloc(size_t);
static bool fails;

void fail_once() {
    fails = true;
}

extern "C" void *malloc(size_t size) noexcept {
    bool is_refused = fails;
    fails = false;
    return is_refused ? nullptr : __libc_malloc(size);
}
#elif defined(WITH_FAILURE)
int main() {
    fail_once();
    char *volatile block = new char[100];
    delete[] block;
}
#else
int main() {
    in_pairs();
    free(malloc(40));
    free(by_version(40));
    free(by_version(4000));
}
#endif
