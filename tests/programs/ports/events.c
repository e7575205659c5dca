/* Tracepoints with every kind of field, from threads, a fork child and an exec, for every target.
 */
#include <forktail.h>
#include <sys/syscall.h>
#include <time.h>

#include "heap/common.h"

#define TICKS 3000 /* more than a chunk holds */

enum colour { RED, GREEN };

APART void fire(const char *name) {
    int pid = getpid(), tid = syscall(SYS_gettid);
    for (int i = 0; i < TICKS; i++)
        FORKTAIL_EVENT(app, tick, FT_STR(name, name), FT_I32(i, i), FT_I32(pid, pid),
                       FT_I32(tid, tid));
}

APART void *in_thread(void *name) {
    fire(name);
    return NULL;
}

APART void child(void) {
    fire("child");
    CHECK(!execl("/proc/self/exe", "events", "exec", NULL));
}

APART uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

APART void every_field(void) {
    FORKTAIL_SPAN(app, work, FT_U64(before, now_ns()));
    const int16_t items[] = {-1, 2, -3};
    FORKTAIL_EVENT(app, fields, FT_I8(i8, -8), FT_U16(u16, 65535), FT_I64(i64, INT64_MIN),
                   FT_U64(u64, UINT64_MAX), FT_F32(f32, 1.5), FT_F64(f64, -1e300),
                   FT_PTR(pointer, (void *)0xfffffff0u), FT_STRN(text, "abcdef", 3),
                   FT_BYTES(bytes, "\1\2\377", 3), FT_ARRAY(items, I16, items, 3),
                   FT_ENUM(colour, GREEN, RED, GREEN));
    FORKTAIL_COUNTER(app, after, now_ns());
}

int main(int argc, char **argv) {
    if (argc > 1) {
        fire(argv[1]);
        return 0;
    }
    every_field();
    pthread_t thread = start(in_thread, "thread");
    fire("main");
    pthread_join(thread, NULL);
    in_child(child);
    return 0;
}
