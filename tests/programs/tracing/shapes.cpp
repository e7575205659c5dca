// Tracepoints in the places that C++ adds.
#include <forktail.h>

#include <string>
#include <vector>

enum class Colour : unsigned char { red, green = 200 };

// Wipes itself, so that a use after its end shows.
struct Temporary {
    char text[8] = "alive";
    ~Temporary() {
        *static_cast<volatile char *>(text) = 0;
    }
};

template <typename A, typename B> constexpr int sizes() {
    return sizeof(A) + sizeof(B);
}

template <typename T> void sized() {
    FORKTAIL_EVENT(app, sized, FT_I32(bytes, sizes<T, char>()));
}

inline void inlined(int n) {
    FORKTAIL_EVENT(app, inlined, FT_I32(n, n));
}

namespace {
struct Global {
    Global() {
        FORKTAIL_EVENT(app, constructed);
    }
    ~Global() {
        FORKTAIL_EVENT(app, destroyed);
    }
} global;
} // namespace

static void thrower() {
    FORKTAIL_SPAN(app, thrown);
    throw 1;
}

int main() {
    std::vector<int> numbers{1, 2};
    FORKTAIL_EVENT(app, temporary, FT_STR(own, Temporary().text),
                   FT_STR(joined, (std::string(20, 'x') + "y").c_str()),
                   FT_ARRAY(numbers, I32, numbers.data(), numbers.size()));
    sized<char>();
    sized<double>();
    inlined(1);
    inlined(2);
    [&numbers](int n) { FORKTAIL_EVENT(app, lambda, FT_I32(n, n + numbers[1])); }(5);
    FORKTAIL_EVENT(app, colour, FT_ENUM(colour, Colour::green, Colour::red, Colour::green),
                   FT_U8(number, Colour::green), FT_PTR(null, nullptr));
    try {
        thrower();
    } catch (int) {
        FORKTAIL_EVENT(app, caught);
    }
}
