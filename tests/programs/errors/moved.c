/* Correct programs, which must not notice that their blocks have been moved. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "modes.h"

#define PLACES 512
#define ASK(name, type) ((type)dlsym(RTLD_DEFAULT, name))

static void *volatile places[PLACES];

static size_t next_size(unsigned *seed) {
    return sizeof(size_t) + rand_r(seed) % (rand_r(seed) % 64 ? 300 : 70000);
}

static void *filled(size_t *block, size_t size) {
    CHECK(block && (uintptr_t)block % 16 == 0);
    memset(block, size, size);
    *block = size;
    return block;
}

static void check(const unsigned char *block, size_t limit) {
    size_t size = block ? *(const size_t *)block : 0;
    for (size_t i = sizeof size; i < size && i < limit; i += 7)
        CHECK(block[i] == (unsigned char)size);
}

/* Each block is handed to whichever thread comes by next. */
static void *trade(void *first) {
    unsigned seed = (uintptr_t)first;
    for (int i = 0; i < 40000; i++) {
        size_t size = next_size(&seed);
        unsigned char *block = calloc(1, size);
        CHECK(!block[0] && !block[size / 2] && !block[size - 1]);
        block = __atomic_exchange_n(&places[rand_r(&seed) % PLACES], filled((void *)block, size),
                                    __ATOMIC_SEQ_CST);
        if (block && i % 4 == 0)
            block = realloc(block, size);
        check(block, i % 4 ? SIZE_MAX : size);
        free(block);
    }
    return NULL;
}

static void on_alarm(int number) {
    free(filled(malloc(100 + number), 100));
}

static void trade_in_child(void) {
    trade(NULL);
}

static void busy(void) {
    pthread_t threads[3];
    signal(SIGALRM, on_alarm);
    for (uintptr_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, trade, (void *)(i + 1));
    in_child(trade_in_child);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void promises(void) {
    for (size_t alignment = 1; alignment <= 1 << 16; alignment *= 2) {
        for (size_t size = 0; size < 3 << 20; size = 5 * size + 3) {
            char *block = memalign(alignment < 8 ? 8 : alignment, size);
            CHECK((uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size);
            memset(block, 1, malloc_usable_size(block));
            free(block);
        }
    }
    void *block = NULL;
    CHECK(posix_memalign(&block, 24, 8) == EINVAL);
    CHECK(!calloc(opaque(SIZE_MAX / 2), 3) && errno == ENOMEM);
    char *text = strdup("kept");
    errno = 0;
    CHECK(!realloc(text, opaque(SIZE_MAX - 9000)) && errno == ENOMEM && !strcmp(text, "kept"));
    CHECK(memcmp(text, "another, and longer", opaque(19)) && strnlen(text, opaque(99)) == 4);
    free(realloc(text, 0));
}

static void grows(void) {
    char *block = NULL;
    size_t moves = 0;
    for (size_t size = 100; size < 8 << 20; size += 100) {
        uintptr_t before = (uintptr_t)block;
        block = realloc(block, size);
        CHECK(block[0] == (size > 100) && (size == 100 || block[size - 101] == 1));
        memset(block + size - 100, 1, 100);
        moves += before != (uintptr_t)block;
    }
    CHECK(moves < 200);
    free(block);
}

static void calls_kernel(void) {
    int zeros = open("/dev/zero", O_RDWR);
    for (size_t size = 1; size < 3 << 20; size = 2 * size + size % 2) {
        char *block = malloc(size);
        CHECK(pread(zeros, block, size, 0) == (ssize_t)size);
        CHECK(write(zeros, block, size) == (ssize_t)size);
        free(block);
    }
}

static void on_fault(int number) {
    (void)number;
    mprotect(places[0], 1, PROT_READ | PROT_WRITE);
}

static void protects(void) {
    char *page = places[0] = valloc(100);
    signal(SIGSEGV, on_fault);
    mprotect(page, 1, PROT_NONE);
    *(volatile char *)page = 1;
    mprotect(page, 1, PROT_NONE);
    free(page);
}

static void extensions(void) {
    char *block = strdup("kept");
    if (dlsym(RTLD_DEFAULT, "rallocx")) {
        CHECK(ASK("sallocx", size_t (*)(void *, int))(block, 0) >= 5);
        CHECK(ASK("xallocx", size_t (*)(void *, size_t, size_t, int))(block, 999, 0, 0) < 999);
        block = ASK("rallocx", void *(*)(void *, size_t, int))(block, 3000, 0x40 | 9);
        CHECK((uintptr_t)block % 512 == 0 && !block[5] && !block[2999]);
        ASK("sdallocx", void (*)(void *, size_t, int))(malloc(7), 7, 0);
    } else if (dlsym(RTLD_DEFAULT, "tc_realloc")) {
        CHECK(ASK("tc_malloc_size", size_t (*)(void *))(block) >= 5);
        block = ASK("tc_realloc", void *(*)(void *, size_t))(block, 3000);
        ASK("tc_free", void (*)(void *))(malloc(7));
    } else {
        CHECK(ASK("mi_usable_size", size_t (*)(void *))(block) >= 5);
        CHECK(!ASK("mi_expand", void *(*)(void *, size_t))(block, 999));
        void *heap = ASK("mi_heap_new", void *(*)(void))();
        block = ASK("mi_heap_realloc", void *(*)(void *, void *, size_t))(heap, block, 3000);
        ASK("mi_free", void (*)(void *))(malloc(7));
    }
    CHECK(!strcmp(block, "kept"));
    free(block);
}

static long count_lines(const char *path, const char *field) {
    char line[512];
    long count = 0;
    FILE *file = fopen(path, "r");
    while (fgets(line, sizeof line, file))
        count += !field ? 1 : strncmp(line, field, strlen(field)) ? 0 : atol(line + strlen(field));
    fclose(file);
    return count;
}

/* Each way down is a site of its own. */
static void branch(int depth) {
    if (!depth) {
        void **block = malloc(16);
        *block = places[0];
        places[0] = block;
        return;
    }
    branch(depth - 1);
    branch(depth - 1);
    opaque(0);
}

/* 65,536 sites keep a block each, and a gigabyte is freed. Prints KiB and mappings. */
static void greedy(void) {
    branch(16);
    for (size_t i = 0; i < 60000; i++) {
        size_t size = i % 100 ? 8000 : 900000;
        free(memset(malloc(size), 1, size));
    }
    printf("%ld %ld\n", count_lines("/proc/self/status", "VmHWM:"),
           count_lines("/proc/self/maps", NULL));
}

/* Locked memory takes no markers, as if the kernel had none. */
static void greedy_without_markers(void) {
    CHECK(!mlockall(MCL_FUTURE | MCL_ONFAULT));
    greedy();
}

static void free_inherited(void) {
    for (int i = 0; i < PLACES; i++)
        free(realloc(places[i], 5000));
}

static void hands_down(void) {
    for (size_t i = 0; i < PLACES; i++)
        places[i] = malloc(i * i * 5);
    in_child(free_inherited);
    free_inherited();
}

static void resizes_protected(void) {
    char *block = malloc(1 << 20), *page = (char *)((uintptr_t)(block + (1 << 17)) & -0x10000ul);
    block[0] = 1;
    CHECK(!mprotect(page, 1 << 16, PROT_NONE));
    CHECK((block = realloc(block, 1 << 19)) && block[0] == 1);
}

static void resizes_sparse(void) {
    struct rusage usage;
    char *block = calloc(1, 100 << 20);
    block[(50 << 20) + 1] = 1;
    CHECK((block = realloc(block, 101 << 20)) && block[(50 << 20) + 1] == 1);
    CHECK(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 60 << 10);
}

static void nothing(void) {}

static void advises(void) {
    static const int advice[] = {MADV_DONTNEED, MADV_DONTFORK, 18 /* MADV_WIPEONFORK */};
    for (int i = 0; i < 3; i++) {
        CHECK(!posix_memalign((void **)&places[i], getpagesize(), 200000));
        CHECK(!madvise(places[i], 200000, advice[i]));
    }
    in_child(nothing);
}

int main(int argc, char **argv) {
    MODE(busy);
    MODE(promises);
    MODE(grows);
    MODE(calls_kernel);
    MODE(protects);
    MODE(resizes_protected);
    MODE(resizes_sparse);
    MODE(advises);
    MODE(extensions);
    MODE(greedy);
    MODE(greedy_without_markers);
    MODE(hands_down);
    return 98;
}
