/* Heaps whose verdicts are compared with valgrind's. */
#include <err.h>

#include <map>
#include <string>
#include <vector>

#include "common.h"

static void *volatile roots[16];
static thread_local void *volatile own;
static int ready;

APART void *list(size_t size, int length) {
    void *head = nullptr;
    for (int i = 0; i < length; i++)
        head = holding(size, head);
    return head;
}

APART void *tree(size_t size, int depth) {
    if (!depth)
        return nullptr;
    void **node = (void **)calloc(1, size);
    node[0] = tree(size, depth - 1);
    node[1] = tree(size, depth - 1);
    return node;
}

APART void *cycle(size_t size) {
    void **first = (void **)holding(size, nullptr);
    return *first = holding(size + 1, holding(size + 2, first));
}

APART void structures() {
    list(101, 50);
    roots[0] = list(102, 50);
    tree(103, 4);
    roots[1] = tree(104, 4);
    cycle(110);
    roots[2] = cycle(120);
    holding(130, cycle(131));
    void **own_holder = (void **)holding(140, nullptr);
    *own_holder = own_holder;
    void **early = (void **)holding(141, nullptr);
    *early = list(142, 2);
    use(new std::map<int, std::string>{{1, std::string(143, 'x')}, {2, std::string(144, 'y')}});
}

struct Destructible {
    ~Destructible() {
        use(this);
    }
    char bytes[24];
};

struct Left {
    virtual ~Left() {}
    virtual void left() {}
    long fill[5];
};

struct Right {
    virtual ~Right() {}
    virtual void right() {}
};

struct Both : Left, Right {};

APART void interiors() {
    roots[0] = (char *)holding(201, list(202, 2)) + 40;
    roots[1] = holding(203, (char *)holding(204, nullptr) + 17);
    holding(205, (char *)holding(206, nullptr) + 16);
    roots[2] = (char *)holding(207, nullptr) + 207;
    roots[3] = new Destructible[9];
    roots[4] = static_cast<Right *>(new Both);
    void *both_ways = holding(208, list(209, 1));
    roots[5] = (char *)both_ways + 32;
    roots[6] = holding(210, both_ways);
}

static void *finishes(void *) {
    own = malloc(301);
    void *volatile local = malloc(302);
    use(local);
    return nullptr;
}

static void *stays(void *) {
    own = malloc(303);
    void *local = malloc(304);
    lose(305);
    scrub();
    COUNT_UP(ready);
    pause();
    return use(local);
}

APART void places() {
    own = malloc(306);
    *(void **)map(8192) = malloc(307);
    char *gone = map(8192);
    *(void **)gone = malloc(308);
    munmap(gone, 8192);
    pthread_key_t key;
    pthread_key_create(&key, nullptr);
    pthread_setspecific(key, malloc(309));
    start(stays, nullptr);
    await_count(&ready, 1);
    pthread_join(start(finishes, nullptr), nullptr);
}

APART void descend(int depth, void (*leave)()) {
    void *held = malloc(400 + depth);
    if (depth) {
        descend(depth - 1, leave);
    } else {
        lose(410);
        scrub();
        leave();
    }
    free(held);
}

APART void deep_exit() {
    descend(3, [] { exit(0); });
}

APART void deep_errx() {
    close(2);
    descend(3, [] { errx(0, "done"); });
}

APART void deep_bare_exit() {
    descend(3, [] { _exit(0); });
}

APART void exit_in_thread() {
    void *held = malloc(420);
    static int started; // until then, this thread's live frames point into the other's tables
    pthread_t thread = start(
        [](void *) -> void * { return await_count(&started, 1), deep_exit(), nullptr; }, nullptr);
    scrub();
    __atomic_store_n(&started, 1, __ATOMIC_SEQ_CST);
    pthread_join(thread, nullptr);
    free(held);
}

APART void main_leaves_first() {
    static pthread_t main_thread = pthread_self();
    roots[0] = malloc(501);
    lose(502);
    scrub();
    start(
        [](void *) -> void * {
            pthread_join(main_thread, nullptr);
            lose(503);
            scrub();
            return nullptr;
        },
        nullptr);
    pthread_exit(nullptr);
}

__attribute__((destructor)) static void last_words() {
    free(roots[15]);
}

APART void cleanup() {
    static std::vector<char> destroyed(601);
    static thread_local std::vector<char> destroyed_with_thread(602);
    roots[15] = malloc(603);
    roots[0] = holding(604, malloc(605));
    atexit([] {
        free(roots[0]);
        lose(66) /* not of a size just freed: a dangling pointer would hold it */;
    });
    printf("%s\n", "buffered");
    CHECK(fgetc(fopen("/dev/null", "r")) == EOF);
}

APART void forked() {
    roots[0] = holding(701, nullptr);
    in_child([] {
        *(void **)roots[0] = malloc(702);
        list(703, 3);
    });
}

int main(int argc, char **argv) {
    MODE(structures);
    MODE(interiors);
    MODE(places);
    MODE(deep_exit);
    MODE(deep_errx);
    MODE(deep_bare_exit);
    MODE(exit_in_thread);
    MODE(main_leaves_first);
    MODE(cleanup);
    MODE(forked);
    void *volatile in_main = malloc(801);
    return !use(in_main);
}
