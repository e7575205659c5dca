/* Shared by the heap test programs. Each takes a mode, and gives every site a size of its own. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Never inlined or cloned, and no warning where a program has no use for it. */
#ifdef __clang__
#define APART static __attribute__((noinline, unused))
#else
#define APART static __attribute__((noipa, unused))
#endif

#define CHECK(test)                                                         \
    do {                                                                    \
        if (!(test)) {                                                      \
            dprintf(2, "%s:%d: not true: %s\n", __FILE__, __LINE__, #test); \
            _exit(99);                                                      \
        }                                                                   \
    } while (0)

#define MODE(name)                           \
    if (argc > 1 && !strcmp(argv[1], #name)) \
    name(), scrub(), exit(0)

/* Hides a value from the optimiser, which would drop an allocation that nobody uses. */
APART void *use(void *block) {
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

/* Wipes the dead stack, where a later frame could find a pointer to a lost block. */
APART void scrub(void) {
    char dead[16384];
    memset(use(dead), 0, sizeof dead);
}

APART void lose(size_t size) {
    CHECK(use(malloc(size)));
}

APART void *holding(size_t size, void *held) {
    void **block = (void **)calloc(1, size);
    *block = held;
    return use(block);
}

APART char *map(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(pages != MAP_FAILED);
    return (char *)pages;
}

APART pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

APART void in_child(void (*function)(void)) {
    int status, pid = fork();
    if (pid == 0)
        function(), scrub(), exit(0);
    CHECK(waitpid(pid, &status, 0) == pid && status == 0);
}

APART void await_count(const int *count, int wanted) {
    while (__atomic_load_n(count, __ATOMIC_SEQ_CST) < wanted)
        usleep(200);
}

#define COUNT_UP(count) __atomic_add_fetch(&(count), 1, __ATOMIC_SEQ_CST)
