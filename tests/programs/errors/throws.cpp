/* Throws what nobody catches. */
#include <vector>

static int element(const std::vector<int> &numbers, int index) {
    return numbers.at(index);
}

int main(int argc, char **) {
    return element({}, argc);
}
