/* What a program finds in memory that it is handed again. */
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>

#include <initializer_list>
#include <new>

#include "common.h"

#define TEXT UINTPTR_MAX / 255 * 'x'

enum { MALLOC, NEW, MEMALIGN, POSIX_MEMALIGN, REALLOC, WAYS };

static void *kept[100];

APART uintptr_t *get(int way, size_t size) {
    void *block = way == MALLOC     ? malloc(size)
                  : way == NEW      ? operator new(size)
                  : way == MEMALIGN ? memalign(16, size)
                  : way == REALLOC  ? realloc(use(malloc(size / 2)), size)
                                    : NULL;
    CHECK(block || posix_memalign(&block, 16, size) == 0);
    return (uintptr_t *)use(block);
}

APART void put(int way, void *block) {
    way == NEW ? operator delete(block) : free(block);
}

/* Or glibc would give large blocks back to the kernel. */
static void keep_memory(void) {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

static uintptr_t not_heap(size_t i) {
    const uintptr_t words[] = {TEXT, i, (uintptr_t)keep_memory, (uintptr_t)kept};
    return words[i % 4];
}

/* Prints how many words are as they were left, and how many are a fill pattern. */
static void bytes(void) {
    keep_memory();
    for (size_t size : {200, 3000, 9000, 1 << 20}) {
        for (int way = 0; way < WAYS; way++) {
            size_t count = size / sizeof(uintptr_t), same = 0, filled = 0;
            uintptr_t *words = get(way, size);
            for (size_t i = 0; i < count; i++)
                words[i] = not_heap(i);
            put(way, use(words));
            words = get(way, size);
            for (size_t i = 4; i < count; i++) {
                same += words[i] == not_heap(i);
                filled += words[i] && words[i] != TEXT && words[i] % (UINTPTR_MAX / 255) == 0;
            }
            put(way, words);
            dprintf(1, "%zu %zu\n", same, filled);
        }
    }
}

static void bytes_when_told(void) {
    char line[8];
    dprintf(1, "%d\n", getpid());
    while (read(0, line, sizeof line) > 0)
        bytes();
}

/* Puts the only pointers to 100 blocks all over a table's second half, and frees it. */
APART uintptr_t drop_table(int way, size_t size) {
    uintptr_t *table = get(way, size);
    size_t count = size / sizeof *table;
    for (size_t i = 0; i < 100; i++)
        table[count - 2 - i * (count / 300)] = (uintptr_t)calloc(1, 33);
    put(way, use(table));
    return ~(uintptr_t)table;
}

static void table(int way, size_t size) {
    keep_memory();
    uintptr_t before = drop_table(way == REALLOC ? MALLOC : way, size);
    uintptr_t *words;
    for (size_t i = 0;; i++) { /* mimalloc does not hand out the latest first */
        CHECK(i < sizeof kept / sizeof *kept);
        words = way == REALLOC ? (uintptr_t *)realloc(malloc(16), size) : get(way, size);
        kept[i] = words;
        if ((uintptr_t)words - ~before + size / 4 < size / 2)
            break;
    }
    size_t set = 0;
    for (size_t i = size / sizeof *words / 2; i < size / sizeof *words; i++)
        set += words[i] != 0;
    CHECK(set >= 90);
}

static void untouched_parts(void) {
    void *target = kept[0] = malloc(2001);
    void **block = (void **)malloc(100);
    size_t count = (getenv("ASKS") ? malloc_usable_size(block) : 100) / sizeof *block;
    for (size_t i = 0; i < count; i++)
        block[i] = target;
    for (size_t size : {5000, 300000, 400}) {
        block = (void **)realloc(block, size);
        for (size_t i = 0; i < count; i++)
            CHECK(block[i] == target);
    }
    free(block);
    block = (void **)use(calloc(1, 400));
    for (size_t i = 0; i < 400 / sizeof *block; i++)
        CHECK(!block[i]);
    free(block);
}

/* The program writes only the bits of an address, over a stale one. */
static void narrow_field(void) {
    struct holder {
        uint64_t links[4], address : 48;
    } *holder = (struct holder *)calloc(1, sizeof *holder);
    holder->address = (uintptr_t)holder;
    free(use(holder));
    kept[0] = holder = (struct holder *)malloc(sizeof *holder);
    holder->address = (uintptr_t)malloc(2001);
}

/* Prints how many of the middle pages of new blocks are mapped, if only to the page of zeros. */
static void fresh(void) {
    size_t mapped = 0, page = getpagesize();
    keep_memory();
    for (size_t pages : {4, 10, 100, 3000}) {
        for (int i = 0; i < 20; i++) {
            uintptr_t block = (uintptr_t)get(i % 2 ? MALLOC : MEMALIGN, pages * page);
            unsigned char is_mapped;
            CHECK(!mincore((void *)((block / page + pages / 2) * page), page, &is_mapped));
            mapped += is_mapped & 1;
        }
    }
    dprintf(1, "%zu\n", mapped);
}

/* After some uses, a page of the buffer cannot be read. Then it is kept with a pointer in it. */
static void buffer(void) {
    enum { SIZE = 1 << 20 };
    size_t page = getpagesize();
    char *middle = NULL;
    keep_memory();
    for (int i = 0; i < 120; i++) {
        free(kept[0]);
        char *block = (char *)(kept[0] = malloc(SIZE));
        memset(block, 1, i ? 8 : SIZE);
        middle = (char *)((uintptr_t)(block + SIZE / 2) / page * page);
        CHECK(i != 70 || !mprotect(middle, page, PROT_NONE));
    }
    CHECK(!mprotect(middle, page, PROT_READ | PROT_WRITE));
    *(void **)kept[0] = malloc(2001);
    *(void **)middle = malloc(2002);
}

static void table_after_buffer(void) {
    enum { SIZE = 1 << 20 };
    keep_memory();
    for (int i = 0; i < 120; i++) {
        free(kept[0]);
        if (i == 119)
            drop_table(MALLOC, SIZE);
        kept[0] = use(malloc(SIZE));
    }
}

/* As a coroutine library might, which never takes the guard out of a stack that it frees. */
static void guarded(void) {
    free(use(memset(malloc(65536), 1, 65536)));
    for (int round = 0; round < 3; round++) {
        char *stack = (char *)use(malloc(65536));
        CHECK(!mprotect((void *)(((uintptr_t)stack + 8191) & ~4095ul), 4096, PROT_NONE));
        free(stack);
    }
}

/* It learns of a block's real size in a way that has no hook, and fills all of that. */
static void filled_to_the_brim(void) {
    auto size_of = (size_t (*)(void *))dlsym(RTLD_DEFAULT, "MallocExtension_GetAllocatedSize");
    void **table = (void **)malloc(4200), *kept = malloc(8);
    size_t count = size_of(table) / sizeof *table;
    for (size_t i = 0; i < count; i++)
        table[i] = kept;
    table = (void **)use(realloc(table, 20000));
    CHECK(count > 4200 / sizeof *table && table[count - 1] == kept);
}

int main(int argc, char **argv) {
    MODE(guarded);
    MODE(filled_to_the_brim);
    MODE(bytes);
    MODE(bytes_when_told);
    MODE(untouched_parts);
    MODE(narrow_field);
    MODE(fresh);
    MODE(buffer);
    MODE(table_after_buffer);
    CHECK(argc == 3);
    table(atoi(argv[1]), atol(argv[2]));
    scrub();
    return 0;
}
