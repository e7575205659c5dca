#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>

#include "modes.h"

static size_t size;
static char *block;

static void make(void) {
    block = malloc(size); /* make */
}

static void twice(void) {
    make();
    free(block); /* first */
    free(block); /* second */
}

static void resized_after_free(void) {
    make();
    free(block);
    block = realloc(block, 2 * size); /* resize */
    _exit(0);
}

/* Its address has had a block of another size, whose tombstone is still there. */
static void twice_after_another(void) {
    char *earlier = malloc(2000);
    free(earlier);
    make();
    free(block);
    printf("%d\n", earlier == block);
    fflush(stdout);
    free(block); /* again */
}

static void release(void) {
    free(block); /* release */
}

static void twice_across_fork(void) {
    make();
    free(block);
    in_child(release);
}

static void interior(void) {
    make();
    free(block + opaque(16)); /* interior */
}

static void on_stack(void) {
    _Alignas(16) char local[64] = "";
    free(local + opaque(16)); /* on_stack */
}

static void *run_on_stack(void *unused) {
    on_stack();
    return unused;
}

static void on_threads_stack(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_on_stack, NULL);
    pthread_join(thread, NULL);
}

static void in_data(void) {
    static _Alignas(16) char data[64];
    free(data + opaque(16)); /* in_data */
}

static void wild(void) {
    free((void *)opaque(0x12340)); /* wild */
}

static void on_signal(int number) {
    (void)number;
    twice();
}

static void in_handler(void) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

static void *churn(void *unused) {
    for (size_t i = 0; i < 3000; i++) {
        void *aligned = NULL, *array = reallocarray(calloc(i, 3), i + 1, 7);
        CHECK(!posix_memalign(&aligned, 64, i));
        char *text = strdup("text");
        CHECK(!realloc(text, opaque(SIZE_MAX / 2)));
        free(text);
        free(memalign(32, i));
        free(realloc(array, 0));
        free(aligned);
        free(NULL);
    }
    return unused;
}

static void correct(void) {
    pthread_t threads[3];
    make();
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    in_child(release);
    release();
}

/* The recorder attaches while it waits. */
static void after_attach(void) {
    static void *earlier[1000];
    for (size_t i = 0; i < 1000; i++)
        earlier[i] = malloc(i);
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    for (size_t i = 0; i < 1000; i++) {
        free(earlier[i]);
        free(malloc(i));
    }
    twice();
}

int main(int argc, char **argv) {
    size = argc > 2 ? strtoul(argv[2], NULL, 10) : 40;
    MODE(twice);
    MODE(resized_after_free);
    MODE(twice_after_another);
    MODE(twice_across_fork);
    MODE(interior);
    MODE(on_stack);
    MODE(on_threads_stack);
    MODE(in_data);
    MODE(wild);
    MODE(in_handler);
    MODE(correct);
    MODE(after_attach);
    return 98;
}
