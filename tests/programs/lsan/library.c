#include <stdlib.h>

void *volatile library_sink;

void lose_in_library(void) {
    library_sink = malloc(300);
    library_sink = NULL;
}
