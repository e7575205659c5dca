// Two threads take a member and a global in opposite orders, and the first thread joins one.
#include <atomic>
#include <cstdio>
#include <mutex>
#include <shared_mutex>
#include <thread>

namespace bank {
std::shared_mutex rates;
struct Ledger {
    long total;
    std::mutex guard;
} ledger;
} // namespace bank

static std::atomic<int> holding;

template <class First, class Second> static void take(First &first, Second &second) {
    std::lock_guard one(first);
    for (holding++; holding < 2;)
        std::this_thread::yield();
    std::lock_guard other(second);
}

int main() {
    std::thread a([] { take(bank::rates, bank::ledger.guard); });
    std::thread b([] { take(bank::ledger.guard, bank::rates); });
    std::puts("ready");
    std::fflush(stdout);
    a.join();
}
