/* Builds each graph of its input in a child of its own, which then exits.
 *
 * A graph is a count of blocks, then a size and a site for each, then a count of pointers, then for
 * each a place, a word in it and a target. A place is a block, or a negative number for a variable.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void *first, *second;
static struct {
    void *head, *tail, *spare;
} queue;
void *table[600];
static __thread void *mine, *pair[2];

static void *at_site_0(size_t size) {
    return calloc(1, size);
}

static void *at_site_1(size_t size) {
    return calloc(1, size);
}

static void *at_site_2(size_t size) {
    return calloc(1, size);
}

static void *at_site_3(size_t size) {
    return calloc(1, size);
}

static void build(const int *numbers) {
    void *(*sites[])(size_t) = {at_site_0, at_site_1, at_site_2, at_site_3};
    void **variables[] = {&first, &second, &queue.head, table, &mine, pair};
    size_t count = *numbers++, bytes = count * sizeof(void *);
    void ***blocks = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < count; i++, numbers += 2)
        blocks[i] = sites[numbers[1]](numbers[0]);
    for (int left = *numbers++; left--; numbers += 3)
        (*numbers < 0 ? variables[~*numbers] : blocks[*numbers])[numbers[1]] = blocks[numbers[2]];
    munmap(blocks, bytes);
}

int main(void) {
    static int numbers[1 << 16];
    for (int count; scanf("%d", &count) == 1; wait(NULL)) {
        for (int i = 0; i < count; i++)
            if (scanf("%d", &numbers[i]) != 1)
                return 1;
        if (!fork()) {
            build(numbers);
            _exit(0);
        }
    }
}
