// Built twice, as a library and as a program. Each has a `load` that leaks through one line.
#include <stdlib.h>

void leak(size_t size);
void from_library(void);

#ifdef LIBRARY
#line 1 "library.c"
void leak(size_t size) {
    (void)!malloc(size);
}
static void load(void) {
    leak(700);
}
void from_library(void) {
    load();
}
#else
#line 1 "program.c"
static void load(void) {
    leak(200);
}
int main(void) {
    load();
    from_library();
}
#endif
