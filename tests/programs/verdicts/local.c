/* A library with TLS, which is in a block of libc's when the library is loaded late. */
static __thread void *volatile held[64];

void hold_locally(void *block) {
    held[7] = block;
}
