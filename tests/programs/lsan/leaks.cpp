// Loses blocks of 100, 200, 300, 400 and 500 bytes. The first points to one of 50.
#include <cstdlib>
#include <unistd.h>

extern "C" void lose_in_library();

static void *volatile sink;

extern "C" void known() {
    sink = calloc(1, 100);
}

extern "C" void fill() {
    *static_cast<void **>(sink) = malloc(50);
}

extern "C" void echo_echo() {
    sink = malloc(200);
}

namespace shop {
template <typename T> void put() {
    sink = new T[400];
}
} // namespace shop

extern "C" void unknown() {
    sink = malloc(500);
}

int main(int argc, char **) {
    known();
    fill();
    echo_echo();
    lose_in_library();
    shop::put<char>();
    unknown();
    sink = nullptr;
    if (argc > 1 && write(1, "ready\n", 6) > 0)
        pause();
}
