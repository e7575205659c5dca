/* Holds blocks from every kind of root. Each site has a size of its own. With a number, it only
 * makes a list of that many nodes, and with two, fills an array as well. */
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" : "+r"(pointer) : : "memory")

struct node {
    struct node *next;
};

struct member {
    char data[1000];
    struct node link;
};

struct node *list, *ring, members, *registry;
void *array[200000], *lent;
char *text, *cursor;
__thread void *scratch;
static pthread_barrier_t ready;

static SEPARATE void *take(size_t size) {
    void *block = calloc(1, size);
    USE(block);
    return block;
}

static SEPARATE void make_list(struct node **head, long count, size_t size) {
    while (count--) {
        struct node *node = take(size);
        node->next = *head;
        *head = node;
    }
}

static SEPARATE void make_ring(void) {
    make_list(&ring, 100, 24);
    struct node *last = ring;
    while (last->next)
        last = last->next;
    last->next = ring;
}

static SEPARATE void make_others(void) {
    struct member *member = take(sizeof *member);
    members.next = &member->link;
    text = take(2000);
    cursor = text + 77;
    void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[5] = take(3000);
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, take(3500));
    make_list(&registry, 3, 32);
}

static SEPARATE void wipe_stack(void) {
    volatile char room[8192];
    for (size_t i = 0; i < sizeof room; i++)
        room[i] = 0;
}

static SEPARATE void rest(void) {
    pthread_barrier_wait(&ready);
    while (pause())
        ;
}

static void *work(void *unused) {
    scratch = take(4000);
    void *own = take(5000), *borrowed = lent;
    wipe_stack();
    USE(own);
    rest();
    USE(own);
    USE(borrowed);
    return unused;
}

static SEPARATE void extend_registry(void) {
    registry->next->next->next = take(7000);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        make_list(&list, atol(argv[1]), 16);
        for (long i = 0; argc > 2 && i < atol(argv[2]); i++)
            array[i] = take(40);
        return 0;
    }
    make_ring();
    make_others();
    lent = take(6000);
    if (!fork()) {
        extend_registry();
        _exit(0);
    }
    wait(NULL);
    pthread_barrier_init(&ready, NULL, 3);
    for (int i = 0; i < 2; i++)
        pthread_create(&(pthread_t){0}, NULL, work, NULL);
    pthread_barrier_wait(&ready);
    return 0;
}
