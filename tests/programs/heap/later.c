/* A later release of an allocator: PREFIX's malloc and free, and two functions that forktail has
 * never heard of. With -DUSER, a sound program or plugin that calls those; with -DHOST, a program
 * that has not been linked with them. */
#include <dlfcn.h>

#include "common.h"

#define JOIN(prefix, name) prefix##name
#define WITH(prefix, name) JOIN(prefix, name)
#define OWN(name) WITH(PREFIX, name)

void *OWN(malloc)(size_t), OWN(free)(void *), *OWN(newthing)(size_t), OWN(freething)(void *);
void *OWN(calloc)(size_t, size_t);

#if defined(USER)
static void **volatile kept;

void plugin(void) {
    kept = OWN(newthing)(64);
    *kept = OWN(malloc)(1001);
    OWN(freething)(OWN(malloc)(1002));
}

int main(void) {
    plugin();
    scrub();
}
#elif defined(HOST)
static void known_only(void) {
    OWN(free)(OWN(calloc)(1, 1001));
}

static void look_up(void) {
    void *(*newthing)(size_t) = dlsym(RTLD_DEFAULT, "mi_newthing");
    CHECK(newthing(64));
}

static void load(void) {
    void *library = dlopen(getenv("PLUGIN"), RTLD_LAZY);
    ((void (*)(void))dlsym(library, "plugin"))();
    dlclose(library);
}

static void look_up_and_fork(void) {
    look_up();
    in_child(known_only);
}

int main(int argc, char **argv) {
    MODE(known_only);
    MODE(look_up);
    MODE(look_up_and_fork);
    MODE(load);
    return 2;
}
#else
static volatile size_t frees;

static void *take(size_t size) {
    char *block = map(size);
    madvise(block, size, MADV_NORMAL);
    return block;
}

void *OWN(malloc)(size_t size) {
    return take(size);
}

void *OWN(newthing)(size_t size) {
    return take(size);
}

/* The library's own use of it is behind a hook. */
void *OWN(calloc)(size_t count, size_t size) {
    return OWN(newthing)(count * size);
}

void OWN(free)(void *block) {
    frees += !!block;
}

void OWN(freething)(void *block) {
    frees += !!block;
}
#endif
