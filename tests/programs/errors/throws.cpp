/* Throws what nobody catches. */
#include <vector>

static int element(const std::vector<int> &numbers, int index) {
    return numbers.at(index);
}

static int promised(int index) noexcept {
    return element({}, index);
}

int main(int argc, char **) {
    return argc > 1 ? promised(argc) : element({}, argc);
}
