/* The frees of C23, which are newer than this machine's headers, and tcmalloc's names for them. */
#include "ledger.h"

void free_sized(void *, size_t), free_aligned_sized(void *, size_t, size_t);
void tc_free_sized(void *, size_t), tc_free_aligned_sized(void *, size_t, size_t);

static void sized(void) {
    LOSE(malloc(n));
#ifdef TCMALLOC
    PAIR(malloc(n), tc_free_sized(p, n));
    PAIR(aligned_alloc(64, 64 * n), tc_free_aligned_sized(p, 64, 64 * n));
#endif
    PAIR(malloc(n), free_sized(p, n));
    PAIR(aligned_alloc(64, 64 * n), free_aligned_sized(p, 64, 64 * n));
}

int main(int argc, char **argv) {
    MODE(sized);
    return 2;
}
