/* Replaces only the plain operators, with a header before a block from malloc. */
#include <cstdlib>

void *operator new(std::size_t size) {
    return static_cast<char *>(std::malloc(size + 16)) + 16;
}

void operator delete(void *block) noexcept {
    if (block)
        std::free(static_cast<char *>(block) - 16);
}

void operator delete(void *block, std::size_t) noexcept {
    operator delete(block);
}
