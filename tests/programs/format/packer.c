/* Packs columns as the collector does. Each is given as its count, width, keys_back and
 * is_of_paths, and then its values. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output/packed.c"

void put_bytes(const void *bytes, size_t size) {
    fwrite(bytes, 1, size, stdout);
}

/* Exactly what was asked for, and not zeroed, so that the packer can rely on no more. */
void reserve(void *array, size_t *capacity, size_t wanted, size_t item) {
    char **bytes = array;
    if (wanted <= *capacity)
        return;
    *bytes = realloc(*bytes, wanted * item);
    memset(*bytes + *capacity * item, 0xff, (wanted - *capacity) * item);
    *capacity = wanted;
}

int main(void) {
    static struct packed_column columns[64];
    size_t count = 0;
    for (uint32_t head[4]; fread(head, sizeof head, 1, stdin); count++) {
        void *values = calloc(head[0] + 1, head[1]);
        if (fread(values, head[1], head[0], stdin) != head[0])
            return 1;
        columns[count] = (struct packed_column){values, head[0], head[1], head[2], head[3]};
    }
    put_packed(columns, count);
}
