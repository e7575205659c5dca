/* Two lines that leak: one for three callers, with a block that hangs off each, and one for eight.
 */
#include <stdlib.h>

void *volatile sink;

static void *new_value(void) {
    return calloc(1, 200);
}

static void new_node(void *value) {
    *(void **)(sink = calloc(1, 100)) = value;
}

static void push(void) {
    new_node(new_value());
}

static void read_all(void) {
    for (int i = 0; i < 3; i++)
        push();
}

static void retry(void) {
    push();
    push();
}

static void take(size_t size) {
    sink = calloc(1, size);
}

#define EACH(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#define DEFINE(n)               \
    static void use_##n(void) { \
        take(10 * n);           \
    }
#define CALL(n) use_##n();
EACH(DEFINE)

int main(void) {
    read_all();
    retry();
    push();
    EACH(CALL)
    sink = NULL;
    return 0;
}
