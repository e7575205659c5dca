/* Long lists in shuffled order, one for each verdict. Only the blocks hold true pointers to each
 * other, and each list has a size of node of its own. */
#include "common.h"

#define COUNT 150000

static void *volatile heads[2];

/* Links point `inset` bytes into a node, and lie at word `link`. Returns the first, and the last
 * points to `end`, or else to the first. */
APART void *make_list(size_t size, size_t inset, size_t link, void *end) {
    void ***nodes = (void ***)map(COUNT * sizeof *nodes);
    for (int i = 0; i < COUNT; i++) {
        int other = random() % (i + 1);
        nodes[i] = nodes[other];
        nodes[other] = calloc(1, size);
    }
    char *first = (char *)nodes[0] + inset;
    for (int i = 0; i < COUNT; i++) {
        nodes[i][link] = i + 1 < COUNT ? (char *)nodes[i + 1] + inset : end ? end : first;
        nodes[i][link + 1] = i && !inset ? nodes[i - 1] : NULL;
    }
    munmap(nodes, COUNT * sizeof *nodes);
    return first;
}

APART void weave(void) {
    char *gone = map(4096);
    heads[0] = make_list(40, 0, 2, gone);
    heads[1] = make_list(64, 32, 4, (void *)1);
    make_list(200, 0, 0, NULL);
    munmap(gone, 4096);
}

int main(void) {
    weave();
    scrub();
}
