/* What forktail.h compiled to in its first release. Never change this file: programs like it exist,
 * and every agent must serve them. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

struct site {
    unsigned char unrecorded;
    const unsigned char *on;
    const void *handle;
    uint64_t (*emit)(const void *handle, const uint64_t *words);
    void (*end)(const void *handle, uint64_t began);
};

static int is_on(struct site *site, const char *description, const uint64_t *constants) {
    const void *question[] = {site, description, constants};
    if (!confstr(0x46540001, (char *)question, 0))
        exit(1);
    return *site->on;
}

#define WORDS(...) ((const uint64_t[]){__VA_ARGS__, 0})

int main(void) {
    static struct site numbers, runs, span, counter, off;
    if (is_on(&numbers,
              "FORKTAIL1|event|warning|old:FT_N_numbers|i8 a;i16 b;i32 c;i64 d;u8 e;u16 f;u32 g;"
              "u64 h;x32 i;x64 j;f32 k;f64 l;enum m IDLE, State::BUSY;",
              WORDS(0, 5)))
        numbers.emit(numbers.handle,
                     WORDS(-1, -2, -3, -4, 5, 6, 7, 8, 9, 10, 0x3fc00000, 0x4004000000000000, 5));
    if (is_on(&runs, "FORKTAIL1|event|error|old:FT_N_runs|str a;str b;[x8 c;[i32 d;", WORDS(0)))
        runs.emit(runs.handle, WORDS((uintptr_t)"whole", INT64_MAX, (uintptr_t)"part", 2,
                                     (uintptr_t)"AB", 2, (uintptr_t)(const int32_t[]){-7}, 1));
    if (is_on(&span, "FORKTAIL1|span|info|old:FT_N_span|", WORDS(0)))
        span.end(span.handle, span.emit(span.handle, WORDS(0)));
    if (is_on(&counter, "FORKTAIL1|counter|info|old:FT_N_counter|i64 value;", WORDS(0)))
        counter.emit(counter.handle, WORDS(42));
    return is_on(&off, "FORKTAIL1|event|debug|old:FT_N_off|", WORDS(0));
}
