// What the C++ library keeps: streams, locales, exceptions and threads.
#include <fstream>
#include <future>
#include <iostream>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <thread>

static thread_local std::string name(100, 'x');

int main() {
    std::ios::sync_with_stdio(false);
    std::locale::global(std::locale("C.UTF-8"));
    std::cout.imbue(std::locale());
    std::wostringstream wide;
    wide << 1.5;
    static std::exception_ptr kept;
    try {
        std::async(std::launch::async, [] { throw std::runtime_error(name); }).get();
    } catch (const std::exception &error) {
        std::cout << error.what() << std::endl;
    }
    std::thread([] { std::ifstream("/dev/null").get(); }).join();
}
