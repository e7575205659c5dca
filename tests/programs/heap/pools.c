/* Pools that tell of their blocks. */
#include <forktail.h>

#include "common.h"

static struct pool {
    char *chunk;
    size_t used;
} pool;
static void *volatile kept[4];

/* The first place is left empty, since the pool's own pointer would keep a block there reachable.
 */
static void begin(void *chunk, size_t gap) {
    pool = (struct pool){chunk, gap};
}

APART void *take(size_t size) {
    void *block = pool.chunk + __atomic_fetch_add(&pool.used, (size + 7) / 8 * 8, __ATOMIC_SEQ_CST);
    FORKTAIL_ALLOC(block, size);
    return block;
}

APART void use_pool(void) {
    use(take(1001));
    kept[0] = take(2001);
    *(void **)kept[0] = take(2002);
    ((void **)kept[0])[1] = malloc(2003);
    *(void **)take(1002) = take(1003);
    void *brief = take(3001);
    FORKTAIL_FREE(brief);
    FORKTAIL_FREE(NULL);
}

static void from_malloc(void) {
    begin(malloc(50000), 16);
    use_pool();
}

static void from_large_block(void) {
    begin(malloc(5000000), 3000000);
    use_pool();
}

static void from_mapping(void) {
    begin(map(1 << 16), 16);
    use_pool();
}

static void from_array(void) {
    static char array[50000];
    begin(array, 16);
    use_pool();
}

/* Neither says a word of its blocks as they go. */
static void released_whole(void) {
    begin(malloc(50000), 0);
    use(take(3001)), use(take(3002));
    free(pool.chunk);
    begin(map(1 << 16), 0);
    use(take(3003));
    munmap(pool.chunk, 1 << 16);
    begin(NULL, 0);
}

static void reset(void) {
    begin(malloc(50000), 16);
    use(take(3001)), use(take(3002)), use(take(3003));
    pool.used = 1000;
    use(take(9001));
}

static void *take_many(void *unused) {
    for (int i = 0; i < 1000; i++)
        use(take(24));
    scrub();
    return unused;
}

static void threads(void) {
    begin(malloc(200000), 16);
    pthread_t all[4];
    for (int i = 0; i < 4; i++)
        all[i] = start(take_many, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
}

int main(int argc, char **argv) {
    MODE(from_malloc);
    MODE(from_large_block);
    MODE(from_mapping);
    MODE(from_array);
    MODE(released_whole);
    MODE(reset);
    MODE(threads);
    return 1;
}
