/* Heap stacks whose sizes tell them apart. With -DLIBRARY, it is the library that the program
 * calls.
 *
 *   intern loses 4,000 B for open_account, 3,000 for close_account, and 1,000 + 2,000 for audit
 *   make_book loses 64 B, and with it make_page's 5,000
 *   make_left and make_right lose 24 and 40 B, which each hold 350 of make_shared's
 *   walk allocates 100 B at each of three levels
 *   reserve allocates 11 B in the program, and 13 in the library
 *   needle allocates one byte, 60 calls down, beside haystack's 64 MiB */
#include <stdlib.h>

void library_entry(void);

#ifdef LIBRARY
static void reserve(void) {
    free(malloc(13));
}

void library_entry(void) {
    reserve();
}
#else
static void *volatile sink;

static void reserve(void) {
    free(malloc(11));
}

static void intern(int size) {
    sink = calloc(1, size);
}

static void open_account(void) {
    intern(4000);
}

static void close_account(void) {
    intern(3000);
}

static void audit(int size) {
    intern(size);
}

static void daily(void) {
    audit(1000);
}

static void yearly(void) {
    audit(2000);
}

static void *make_page(void) {
    return calloc(1, 5000);
}

static void make_book(void) {
    void **book = sink = calloc(1, 64);
    *book = make_page();
}

static void *make_shared(void) {
    return calloc(1, 350);
}

static void make_left(void *shared) {
    *(void **)(sink = calloc(1, 24)) = shared;
}

static void make_right(void *shared) {
    *(void **)(sink = calloc(1, 40)) = shared;
}

static void make_pair(void) {
    for (int i = 0; i < 2; i++) {
        void *shared = make_shared();
        (i ? make_right : make_left)(shared);
    }
}

static void walk(int levels) {
    free(malloc(100));
    if (levels > 1)
        walk(levels - 1);
}

static void needle(void) {
    free(malloc(1));
}

static void descend(int levels) {
    if (levels)
        descend(levels - 1);
    else
        needle();
}

static void haystack(void) {
    free(malloc(64 << 20));
}

int main(void) {
    open_account();
    close_account();
    daily();
    yearly();
    make_book();
    make_pair();
    sink = NULL;
    walk(3);
    reserve();
    library_entry();
    haystack();
    descend(60);
    return 0;
}
#endif
