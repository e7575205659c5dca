#include "common.h"

namespace shop {
template <typename Item> struct Shelf {
    __attribute__((noinline)) void stock(int count) {
        use(new Item[count]);
    }
};
} // namespace shop

int main() {
    shop::Shelf<char>().stock(1001);
}
