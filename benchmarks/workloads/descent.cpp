// Very many stacks: a recursive-descent parser that allocates a node at every level of random input.
#include <cstdio>
#include <memory>
#include <random>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

struct Node {
    std::vector<std::unique_ptr<Node>> children;
    char kind;
};
using Tree = std::unique_ptr<Node>;

static std::mt19937 random_bits;
static const char *at;

static void generate(std::string &text, int depth) {
    static const char *const brackets[] = {"()", "[]", "{}"};
    if (!depth || random_bits() % 4 == 0) {
        text += 'x';
        return;
    }
    const char *pair = brackets[random_bits() % 3];
    text += pair[0];
    for (int count = 1 + random_bits() % 3; count; count--)
        generate(text, depth - 1);
    text += pair[1];
}

static Tree value();

template <char Close> APART static Tree group() {
    Tree node(new Node{{}, *at++});
    while (*at != Close)
        node->children.push_back(value());
    at++;
    return node;
}

APART static Tree value() {
    Tree tree = *at == '(' ? group<')'>()
                : *at == '[' ? group<']'>()
                : *at == '{' ? group<'}'>()
                             : Tree(new Node{{}, *at++});
    asm volatile("" ::: "memory");
    return tree;
}

int main() {
    size_t total = 0;
    for (int turn = 0; turn < 20000; turn++) {
        std::string text;
        generate(text, 9);
        at = text.c_str();
        total += value()->children.size();
    }
    printf("%zu\n", total);
}
