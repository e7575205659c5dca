// A large live heap: a cache of a million entries, which are replaced at random and never torn down.
#include <cstdio>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

struct Entry {
    std::string text;
    std::vector<int> history;
};

std::unordered_map<unsigned, Entry> *cache;

int main() {
    const unsigned entries = 1000000;
    std::mt19937 random;
    cache = new std::unordered_map<unsigned, Entry>;
    for (unsigned turn = 0; turn < entries + entries / 2; turn++) {
        unsigned key = turn < entries ? turn * 2654435761u : random() % entries * 2654435761u;
        cache->erase(key);
        Entry &entry = (*cache)[key];
        entry.text.assign(20 + random() % 200, 'x');
        entry.history.resize(1 + random() % 16, turn);
    }
    printf("%zu\n", cache->size());
}
