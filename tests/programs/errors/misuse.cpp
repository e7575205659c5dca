// Deletes an array as one object three times, which glibc lets pass. With an argument, it throws.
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

int main(int count, char **) {
    for (int i = 0; i < 3; i++) {
        numbers = new int[10]; /* array */
        drop();
    }
    if (count > 1)
        throw shop::Sold("out"); /* thrown */
}
