/* Running out of memory. */
#include <exception>
#include <initializer_list>
#include <new>

#include "common.h"

static void *kept;

static void on_shortage(void) {
    kept = holding(2002, kept);
    lose(1001);
    std::set_new_handler(nullptr);
}

static void handler(void) {
    kept = malloc(2001);
    for (bool is_aligned : {false, true}) {
        size_t size = (size_t)use((void *)(SIZE_MAX / 4));
        std::set_new_handler(on_shortage);
        try {
            use(is_aligned ? operator new(size, std::align_val_t(64)) : operator new(size));
        } catch (const std::bad_alloc &) {
        }
    }
}

static void terminates(void) {
    std::set_new_handler(std::terminate);
    operator delete(use(operator new(1024, std::align_val_t(64))), std::align_val_t(64));
}

static void fill_up(void) {
    for (void **block; (block = (void **)malloc(100000)); kept = block)
        *block = kept;
    while (void **block = (void **)kept) {
        kept = *block;
        free(block);
    }
}

static void ask_too_much(void) {
    CHECK(!use(malloc(1ul << 31)));
}

int main(int argc, char **argv) {
    MODE(handler);
    MODE(terminates);
    MODE(fill_up);
    MODE(ask_too_much);
    return 2;
}
