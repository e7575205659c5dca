// Deletes an array as one object three times, which glibc lets pass. With one argument it then
// throws, and with two it crashes in the next function that the same line calls. With three,
// it makes the mistake at 1,100 depths of a recursion instead.
#include <stdexcept>

namespace shop {
struct Sold : std::runtime_error {
    using std::runtime_error::runtime_error;
};
} // namespace shop

static int *volatile numbers, *volatile nowhere;

static void drop() {
    delete numbers; /* dropped */
}

static void use() {
    *nowhere = 1; /* used */
}

// These keep the compiler from making two calls of the one.
static void (*volatile steps[])() = {drop, use};
static volatile int rounds = 3;

static void descend(int depth) {
    numbers = new int[10];
    drop();
    if (depth > 1)
        descend(depth - 1);
}

int main(int count, char **) {
    if (count > 3)
        return descend(1100), 0;
    for (int i = 0; i < rounds; i++) {
        numbers = new int[10]; /* array */
        steps[i == 2 && count > 2]();
    }
    if (count > 1)
        throw shop::Sold("out"); /* thrown */
}
