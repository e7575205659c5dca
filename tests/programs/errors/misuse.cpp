// Deletes an array as one object three times, which glibc lets pass. With one argument it then
// throws, and with two it crashes in the next function that the same line calls.
#include <stdexcept>

namespace shop {
struct Sold : std::runtime_error {
    using std::runtime_error::runtime_error;
};
} // namespace shop

static int *volatile numbers;

static void drop() {
    delete numbers; /* dropped */
}

static void use() {
    *numbers = 1; /* used */
}

static void (*volatile step)() = drop;

int main(int count, char **) {
    for (int i = 0; i < 3; i++) {
        numbers = new int[10]; /* array */
        if (i == 2 && count > 2)
            numbers = nullptr, step = use;
        step();
    }
    if (count > 1)
        throw shop::Sold("out"); /* thrown */
}
