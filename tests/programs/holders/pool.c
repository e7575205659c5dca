/* An array of linked structs, whose links are all off malloc's alignment. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT 50000

struct link {
    struct link *next;
};

struct connection {
    long id;
    struct link link;
    void *data;
    long spare;
} *pool;

int main(void) {
    pool = calloc(COUNT, sizeof *pool);
    for (int i = 1; i < COUNT; i++)
        pool[i].link.next = &pool[i - 1].link;
    static struct link *volatile active;
    active = &pool[COUNT - 1].link;
    printf("%d\n", getpid());
    for (int count; !fflush(stdout) && scanf("%d", &count) == 1; puts("ok"))
        while (count--)
            pool[count].data = malloc(100);
    return !active;
}
