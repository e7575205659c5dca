#include "kernel_names.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "binaries.h"
#include "send/send.h"

static struct place {
    uint64_t address;
    uint64_t start; /* of the last symbol that lies after the place before, and not after this */
    char *line;
} *places;
static size_t count, capacity;

void kernel_names_want(uint64_t address) {
    RESERVE(places, capacity, count + 1);
    places[count++].address = address;
}

static int by_address(const void *a, const void *b) {
    uint64_t left = ((const struct place *)a)->address, right = ((const struct place *)b)->address;
    return (left > right) - (left < right);
}

static struct place *first_from(uint64_t address) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (places[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? &places[low] : NULL;
}

static void look_up(void) {
    static size_t known; /* a later chunk may have no new places */
    FILE *symbols = count > known ? fopen("/proc/kallsyms", "re") : NULL;
    if (!symbols)
        return;
    known = count;
    qsort(places, count, sizeof *places, by_address);
    for (char line[1024], *rest; fgets(line, sizeof line, symbols);) {
        uint64_t start = strtoull(line, &rest, 16); /* 0 if addresses are hidden */
        struct place *place = first_from(start);
        /* Of several names for one address, the reader too takes the last in sorted order. */
        if (place && (start > place->start ||
                      (start == place->start && place->line && strcmp(rest, place->line) > 0))) {
            free(place->line);
            *place = (struct place){place->address, start, copy_string(rest)};
        }
    }
    fclose(symbols);
}

void kernel_names_send(uint32_t binary) {
    look_up();
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t i = 0; out && i < count; i++)
        if (places[i].line)
            fprintf(out, "%016llx%s", (unsigned long long)places[i].start, places[i].line);
    if (!out || fclose(out))
        return;
    if (size && sending.is_on) {
        send_binary_bytes(binary, text, size);
    } else if (size) {
        int fd = open_scratch_file("kallsyms");
        if (write(fd, text, size) == (ssize_t)size)
            binary_save(binary, fd, size);
        close(fd);
    }
    free(text);
}
