#include <new>
#include <string>
#include <vector>

#include "modes.h"

struct Counted {
    long value = 0;
    ~Counted() {}
};

struct alignas(64) Wide {
    char bytes[64];
};

#ifdef LIBRARY /* which is linked with operators of its own */
extern "C" int *theirs() {
    return new int;
}

extern "C" void give(int *block) {
    delete block;
}
#else
extern "C" __attribute__((weak)) int *theirs();
extern "C" __attribute__((weak)) void give(int *block);

#ifdef REPLACED
void *operator new(size_t size) {
    return malloc(size);
}
#endif

static void array_by_delete() {
    for (int i = 0; i < 100; i++) {
        int *block = new int[5]; /* array_by_delete made */
        delete block;            /* array_by_delete */
    }
}

static void one_by_array() {
    int *block = new int; /* one_by_array made */
    delete[] block;       /* one_by_array */
}

static void new_by_free() {
    Wide *block = new Wide; /* new_by_free made */
    free(block);            /* new_by_free */
}

static void new_by_realloc() {
    char *block = new char[300];      /* new_by_realloc made */
    void *more = realloc(block, 900); /* new_by_realloc */
    free(more);
}

static void malloc_by_delete() {
    char *block = strdup("text"); /* malloc_by_delete made */
    delete[] block;               /* malloc_by_delete */
}

static void cookie_by_delete() {
    Counted *block = new Counted[3]; /* cookie_by_delete made */
    delete block;                    /* cookie_by_delete */
}

/* It does what delete[] would, less the destructors, whose count would be the allocator's word. */
static void no_cookie_by_array() {
    char *block = (char *)new Counted;                 /* no_cookie_by_array made */
    operator delete[](block - opaque(sizeof(size_t))); /* no_cookie_by_array */
}

static long *inherited;

static void free_inherited() {
    free(inherited); /* in_worker */
}

static void in_worker() {
    inherited = new long; /* in_worker made */
    in_child(free_inherited);
    delete inherited;
}

static void correct() {
    std::vector<std::string> texts(100, std::string(100, 'x'));
    delete new Wide;
    delete[] new Wide[3];
    delete[] new Counted[3];
    delete new (std::nothrow) Counted;
    free(malloc(10));
    for (size_t alignment : {8, 64}) {
        try { /* the exception is allocated inside the operator */
            operator delete(operator new(opaque(-1ul / 2), std::align_val_t(alignment)));
        } catch (const std::bad_alloc &) {
        }
    }
    for (int i = 0; theirs && i < 10; i++) {
        delete theirs();
        give(new int);
    }
}

int main(int argc, char **argv) {
    MODE(array_by_delete);
    MODE(one_by_array);
    MODE(new_by_free);
    MODE(new_by_realloc);
    MODE(malloc_by_delete);
    MODE(cookie_by_delete);
    MODE(no_cookie_by_array);
    MODE(in_worker);
    MODE(correct);
    return 98;
}
#endif
