/* Hot code of several shapes, each for a fixed amount of CPU time. */
#include <cstring>
#include <ctime>

volatile unsigned long divisor = 7, sink;
static char text[1 << 16];

static inline __attribute__((always_inline)) unsigned long scramble(unsigned long value) {
    return (value | 1ul << 30) / divisor; /* the division */
}

extern "C" __attribute__((noinline)) void divide(void) {
    unsigned long value = sink;
    for (int i = 0; i < 200000; i++)
        value = scramble(value + i); /* the inlined call */
    sink = value;
}

extern "C" __attribute__((noinline)) void measure(void) {
    for (int i = 0; i < 500; i++)
        sink = strlen(text + divisor);
}

extern "C" __attribute__((cold, noinline)) void rarely(void) {
    for (int i = 0; i < 100000; i++)
        sink = sink + 1;
}

#define TEN(what) what what what what what what what what what what

extern "C" __attribute__((noinline)) void lengthy(void) {
    TEN(TEN(sink = 1;))
    if (divisor == 7) {
        rarely();
        sink = 3;
    }
    for (int i = 0; i < 200000; i++)
        sink = sink + 2;
    TEN(TEN(sink = 2;))
}

template <class T> __attribute__((noinline)) void twin(void) {
    for (T i = 0; i < 30000; i++)
        sink = sink + sizeof i;
}

static void repeat(void (*work)(void), int milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        work();
}

int main(void) {
    memset(text, 'a', sizeof text - 1);
    repeat(divide, 200);
    repeat(measure, 50);
    repeat(lengthy, 80);
    repeat(twin<int>, 30);
    repeat(twin<long>, 30);
}
