// What every generated program calls. It declares libc's functions itself, since reading the
// system's headers would double the time that a program takes to compile.
#pragma once

#include <stddef.h>

void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
char *strdup(const char *);
_Noreturn void pthread_exit(void *);
void *pthread_getspecific(unsigned);
int pthread_setspecific(unsigned, const void *);

// As if the function were in another file.
#if __has_attribute(noipa)
#define APART __attribute__((noipa))
#else
#define APART __attribute__((noinline))
#endif

// Its address escapes, so it stays in the frame.
#define ARRAY(name) \
    void *name[6];  \
    use(name)

// With no call in the loop, locals may stay in any register.
#define SPIN(number)                                              \
    do                                                            \
        __atomic_store_n(&in_place[number], 1, __ATOMIC_RELEASE); \
    while (running)

struct plugin {
    void **globals;
    void *(*allocate)(size_t size);
    void *(*get)(int index);
    void (*set)(int index, void *pointer);
};

extern void *globals[], **mapping;
extern __thread void *per_thread[];
extern unsigned keys[];
extern struct plugin plugin;
extern int in_place[];
// Always true.
extern volatile int running;

// Returns the number of the image to run.
int set_up(int argc, char **argv);
void announce(long seed, int image);
// These end the image. If the compiler knew that, it would let the callers' locals go.
void quit(void);
void quit_at_once(void);
void execute(int image);
// Forks. The parent returns when the child has ended.
int in_child(void);

void use(void *pointer);
void clear(void *block, size_t size);
void *aligned(size_t size);
// Of this size with its terminator.
const char *text(size_t size);

void open_plugin(void);
void close_plugin(void);

void start(int number, void *(*function)(void *), void *argument, int detached, size_t stack);
void began(int number);
void park_on_condition(int number);
void park_in_read(int number);
void park_in_sleep(int number);
void await_in_place(int number);
void await_parked(int number);
void await_gone(int number);
// For a thread that ends the process: waits until the main thread is parked in join.
void await_joiner(int number);
void join(int number);
void *join_for_result(int number);
