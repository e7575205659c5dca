/* An allocator so plain that the compiler, which sees all of it, keeps its callers' values in the
 * registers that it leaves alone. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KNOWN __attribute__((noinline))

static _Alignas(16) char arena[1 << 22];
static size_t used, frees;

KNOWN void *malloc(size_t size) {
    void *block = arena + used;
    used += (size + 31) / 16 * 16;
    return block;
}

KNOWN void free(void *block) {
    frees += block != NULL;
}

void *calloc(size_t count, size_t size) {
    return malloc(count * size);
}

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    return old ? memmove(block, old, size) : block;
}

KNOWN static double mix(uint64_t a, uint64_t b, uint64_t c, uint64_t d, double x, double y) {
    for (int i = 0; i < 1000; i++) {
        void *block = malloc(100);
        a += b ^ i, b += c * 3, c += d >> 1, d += a, x += y * 0.5, y += x * 0.001;
        free(block);
        a ^= d, x -= y * 0.25;
    }
    return (a ^ b ^ c ^ d) % 1000 + x + y;
}

int main(int argc, char **argv) {
    printf("%f\n", mix(argc, strlen(*argv) > 0, 3, 4, argc * 1.5, argc * 2.5));
    return frees != 1000;
}
