// A Boost fiber that works and loses a block.
#include <boost/context/fiber.hpp>

#include "cpu/work.h"

static void *volatile sink;

extern "C" KEPT void body() {
    SPIN(60);
    sink = malloc(601);
    sink = nullptr;
}

int main() {
    boost::context::fiber([](boost::context::fiber &&back) {
        body();
        return std::move(back);
    }).resume();
}
