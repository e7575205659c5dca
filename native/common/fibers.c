#include "fibers.h"

#if defined(__x86_64__) || defined(__i386__)
#define IS_X86 true
#else
#define IS_X86 false
#endif

#define ANY 0x100
#define ANY_WORD ANY, ANY, ANY, ANY
#define STARTS_WITH(code, ...)                           \
    ({                                                   \
        static const uint16_t pattern[] = {__VA_ARGS__}; \
        starts_with(code, pattern, COUNT_OF(pattern));   \
    })

static bool starts_with(const uint8_t *code, const uint16_t *pattern, size_t size) {
    while (size && (pattern[size - 1] == ANY || pattern[size - 1] == code[size - 1]))
        size--;
    return !size;
}

bool fiber_follows_return(const uint8_t code[FIBER_BYTES_BEFORE]) {
    return IS_X86 ? code[3] == 0xc3 : STARTS_WITH(code, 0xc0, 0x03, 0x5f, 0xd6);
}

/* Each calls _exit(0). With a shadow stack, a jump leads there. */
bool fiber_is_finish(const uint8_t code[FIBER_BYTES]) {
    const uint8_t *at = code + FIBER_BYTES_BEFORE;
    if (!IS_X86) /* mov x0, #0; bl */
        return fiber_follows_return(code) && STARTS_WITH(at, 0, 0, 0x80, 0xd2) &&
               at[7] >> 2 == 0x25;
    at += 4 * STARTS_WITH(at, 0xf3, 0x0f, 0x1e, ANY); /* endbr */
    return STARTS_WITH(at, 0x48, 0x31, 0xff, 0xe8, ANY_WORD, 0xf4) ||
           STARTS_WITH(at, 0xff, 0xe5, 0xff, 0xe3) ||
           STARTS_WITH(at, 0xe8, 0, 0, 0, 0, 0x5b, 0x81, 0xc3, ANY_WORD, 0x31, 0xc0, 0x89, 0x04,
                       0x24, 0xe8, ANY_WORD, 0xf4);
}
