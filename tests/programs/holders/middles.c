/* Variables hold blocks by their middles, while main has pointers to their starts. */
#include <stdlib.h>

struct link {
    struct link *next;
};

struct item {
    char data[200];
    struct link link;
};

struct link items;
char *control_bytes, *cursor;

int main(void) {
    struct item *volatile newest;
    for (int i = 0; i < 100; i++) {
        newest = calloc(1, sizeof *newest);
        newest->link.next = items.next;
        items.next = &newest->link;
    }
    enum { BUCKETS = 64, ENTRY = 24, GROUP = 16 }; /* as Rust lays out a HashMap */
    char *volatile table = calloc(1, BUCKETS * ENTRY + BUCKETS + GROUP);
    control_bytes = table + BUCKETS * ENTRY;
    char *volatile text = calloc(1, 3000);
    cursor = text + 80;
    exit(0);
}
